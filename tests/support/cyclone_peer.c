/* A program on Cyclone DDS alone, as Unitree's are. `peer DOMAIN robot` publishes LowState and reads LowCmd;
 * `peer DOMAIN controller` does the reverse. For each line of input it prints how many messages it has read. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dds/dds.h"
#include "unitree_hg.h"

static uint32_t crc(const void *message, size_t size) {
  uint32_t sum = 0xFFFFFFFF;
  for (size_t word = 0; word < size / 4 - 1; word++) {
    sum ^= ((const uint32_t *)message)[word];
    for (int bit = 0; bit < 32; bit++) sum = sum << 1 ^ (sum >> 31 ? 0x04C11DB7 : 0);
  }
  return sum;
}

int main(int, char **arguments) {
  static unitree_hg_msg_dds__LowState_ state = {.mode_machine = 5, .imu_state.quaternion = {1}};
  static unitree_hg_msg_dds__LowCmd_ command;
  for (int motor = 0; motor < 29; motor++) state.motor_state[motor].temperature[0] = 40; /* 0 marks a simulator */
  int robot = !strcmp(arguments[2], "robot"), heard = 0;
  dds_entity_t participant = dds_create_participant(atoi(arguments[1]), NULL, NULL);
  dds_entity_t states = dds_create_topic(participant, &unitree_hg_msg_dds__LowState__desc, "rt/lowstate", NULL, NULL);
  dds_entity_t commands = dds_create_topic(participant, &unitree_hg_msg_dds__LowCmd__desc, "rt/lowcmd", NULL, NULL);
  dds_entity_t writer = dds_create_writer(participant, robot ? states : commands, NULL, NULL);
  dds_entity_t reader = dds_create_reader(participant, robot ? commands : states, NULL, NULL);
  if (writer < 0 || reader < 0) return 1;
  for (;;) {
    void *into = robot ? (void *)&command : (void *)&state;
    dds_sample_info_t info;
    if (dds_take(reader, &into, &info, 1, 1) > 0 && info.valid_data)
      heard += robot ? command.crc == crc(&command, sizeof command) : state.crc == crc(&state, sizeof state);
    if (robot) {
      state.tick += 10;
      state.crc = crc(&state, sizeof state);
      dds_write(writer, &state);
    } else if (heard) {
      command.mode_machine = state.mode_machine;
      for (int motor = 0; motor < 29; motor++) command.motor_cmd[motor].mode = 1, command.motor_cmd[motor].kd = 3;
      command.crc = crc(&command, sizeof command);
      dds_write(writer, &command);
    }
    if (poll(&(struct pollfd){0, POLLIN, 0}, 1, 10)) {
      if (getchar() == EOF) return 0;
      printf("%d\n", heard);
      fflush(stdout);
    }
  }
}
