format: 1
description: A LIBERO checkpoint behind an openpi server, on the whole spatial suite, with blurred images and late actions.
task: libero:libero_spatial
policy: openpi_libero
shifts:
  - {channel: image, mode: blur, severity: 2 px}
  - {channel: latency, mode: fixed, param: action_delay, severity: 100 ms}
episodes: 500  # each of ten tasks from each of its 50 saved states, as in published scores
