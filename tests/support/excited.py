"""A bag of the stand-in's own physics and messages, made as fast as it can be, with no DDS."""

import mujoco
import numpy as np
from mcap.writer import Writer

from robustrl_ros.core.frame import Frame
from robustrl_ros.drivers.emulator.world import emulated_runner
from robustrl_ros.drivers.unitree.firmware import LowLevelWorld
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.messages.unitree import unitree_go, unitree_hg
from robustrl_ros.robots.robot_file import load_robot

PERIOD = 2_000_000
NOISE = [
    {"channel": "observation", "mode": "gauss", "param": param, "severity": severity}
    for param, severity in (("joint_position", 0.0005), ("joint_velocity", 0.04), ("angular_velocity", 0.015))
]
"""The joint speeds' is about what a public log of a Go2 at rest shows. The other two are assumed."""
ACCELEROMETER_NOISE, ACCELEROMETER_BIAS = 0.1, 0.05  # m/s², which no shift reaches


def _rope(physics, body):
    model, data = physics.model, physics.data
    physics.qpos[2] += 1
    mujoco.mj_forward(model, data)
    own, stiffness = data.body(body), 2e4
    hook = own.xpos + np.array([0, 0, 1.4])

    def pull():
        eye, velocity = own.xpos + own.xmat.reshape(3, 3) @ [0, 0, 0.4], np.zeros(6)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, own.id, velocity, 0)
        length = np.linalg.norm(hook - eye)
        along = (hook - eye) / length
        force = max(stiffness * (length - 1) - 300 * velocity[3:] @ along, 0) * along
        own.xfrc_applied = np.concatenate([force, np.cross(eye - own.xipos, force)])

    return pull


def write_bag(path, kind, scenario, overrides, seconds, hidden=(), seed=0, hoist="up", true_robot=None, rope=None):
    """The scenario's policy commands a stand-in for `true_robot`, which has the overrides in `hidden`.

    With `rope`, a body, it swings freely from that in place of its hoist.
    """
    runner = Runner.load(load_scenario(scenario, [*overrides, f"task_options.duration={max(seconds, 4)}"]))
    agent, manager = Agent(runner.plan, runner.policy, NOMINAL, [seed]), {}
    world = LowLevelWorld(emulated_runner(load_robot(true_robot or kind), None, hidden), PERIOD, lambda *_, **__: None)
    world.reset(0, seed)
    world.physics.qpos[world.physics.positions] = runner.plant.control.pose
    world.position[2] -= world.physics.clearance() * (hoist == "off")
    world.set_hoist("off" if rope else hoist)
    pull = _rope(world.physics, rope) if rope else lambda: None
    maker, random = unitree_go if kind == "go2" else unitree_hg, np.random.default_rng(seed)
    state, bias = np.zeros((), maker.LOW_STATE.dtype), random.normal(0, ACCELEROMETER_BIAS, 3)
    motors, imu, zeros = state["motor_state"][: maker.MOTORS], state["imu_state"], np.zeros(maker.MOTORS)
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        states, commands = (
            writer.register_channel(
                f"/{name.lower()}", "cdr", writer.register_schema(f"{maker.PACKAGE.name}/msg/{name}", "", b"")
            )
            for name in ("LowState", "LowCmd")
        )
        for step in range(round(seconds * 1e9 / PERIOD)):
            pull()
            world.advance()
            for signals, reading in world.states(world.time):
                state["tick"], imu["quaternion"] = 5000 + reading.time // 10**6, signals["orientation"][0]
                motors["q"], motors["dq"] = signals["joint_position"][0], signals["joint_velocity"][0]
                imu["gyroscope"] = signals["angular_velocity"][0]
                imu["accelerometer"] = reading.acceleration + bias + random.normal(0, ACCELEROMETER_NOISE, 3)
                came = 10**18 + world.time + round(random.exponential(3e5))
                writer.add_message(states, came, maker.LOW_STATE.write(state), came)
            if step % 10 == 0:
                now = np.array([world.time])
                seen = signals | runner.plan.task.commands([seed], now, manager)
                command = agent.act(Frame(seen, now, now), step // 10, now).signals
                sent, parts = (
                    world.time + round(random.uniform(0, 1.5e6)),
                    [command[n][0] for n in ("joint_target", "kp", "kd")],
                )
                world.command(command, (zeros, zeros), sent)
                data = maker.write_command(*[5] * (kind != "go2"), *parts)
                writer.add_message(commands, 10**18 + sent, data, 10**18 + sent)
        writer.finish()
    return path
