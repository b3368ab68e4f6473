"""Whole runs of the legged trainers, with the keys and the tags that they write, as data that a test can change."""

import numpy as np
import onnx
import yaml
from onnx import helper, numpy_helper
from trainer import JOINTS, SHUFFLED, columns

METADATA = "metadata"
POSE = {joint: 0.3 if "knee" in joint else -0.1 * ("hip_pitch" in joint) + 0.0 for joint in JOINTS}
KP = {joint: 99.098 if "knee" in joint else 40.179 for joint in JOINTS}
SCALE = {joint: 0.0745 if "wrist" in joint else 0.548 for joint in JOINTS}
POSE_PATTERNS = {".*_knee_joint": 0.3, ".*_hip_pitch_joint": -0.1}
SCALE_PATTERNS = {".*wrist.*": 0.0745, "(?!.*wrist).*": 0.548}
KNEES, OTHERS = [".*_knee_joint"], ["(?!.*knee).*"]
RANGES = {"lin_vel_x": (-0.5, 1.0), "lin_vel_y": (-0.3, 0.3), "ang_vel_z": (-0.2, 0.2), "heading": None}
INPUTS = 2 * 3 + 3 + 2 + 3 * 29


class Name(str):
    """A function, as PyYAML saves one."""


class Dumper(getattr(yaml, "CDumper", yaml.Dumper)):
    pass


Dumper.add_representer(Name, lambda dumper, name: dumper.represent_scalar(f"tag:yaml.org,2002:python/name:{name}", ""))


def network(inputs=INPUTS, mean=None, deviation=None):
    """One hidden layer of 8 ELUs, after a normaliser if there is a `mean`."""
    random = np.random.default_rng(0)
    weights = {"w0": random.normal(size=(8, inputs)) / inputs**0.5, "w1": random.normal(size=(29, 8))}
    steps = [("Gemm", ["obs" if mean is None else "z", "w0"], "h"), ("Elu", ["h"], "e"), ("Gemm", ["e", "w1"], "out")]
    if mean is not None:
        weights |= {"mean": np.zeros(inputs) + mean, "std": np.zeros(inputs) + deviation}
        steps = [("Sub", ["obs", "mean"], "centred"), ("Div", ["centred", "std"], "z"), *steps]
    graph = helper.make_graph(
        [helper.make_node(op, ins, [out], **({"transB": 1} if op == "Gemm" else {})) for op, ins, out in steps],
        "actor",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [1, inputs])],
        [helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [1, 29])],
        [numpy_helper.from_array(x.astype(np.float32), name) for name, x in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write(folder, files, model=None, name="exported/policy.onnx"):
    """`files` has each side file's data by its name, and the network's `metadata`."""
    model = model or network()
    helper.set_model_props(model, files.get(METADATA, {}))
    for path in (folder / "params", (folder / name).parent):
        path.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / name)
    for file in files.keys() - {METADATA}:
        (folder / "params" / file).write_text(yaml.dump(files[file], Dumper=Dumper, sort_keys=False))
    return folder


def deploy(order, digits):
    def term(width, scale=1.0, clip=None, history=1, **params):
        return {"params": params, "clip": clip, "scale": [scale] * width, "history_length": history}

    return {
        "joint_ids_map": columns(order), "step_dt": 0.02,
        "stiffness": [round(KP[joint], 1) for joint in JOINTS], "damping": [2.0] * 29,
        "default_joint_pos": [POSE[joint] for joint in order], "commands": {"base_velocity": {"ranges": dict(RANGES)}},
        "actions": {"JointPositionAction": {
            "clip": None, "joint_names": [".*"], "scale": [round(SCALE[joint], digits) for joint in order],
            "offset": [POSE[joint] for joint in order], "joint_ids": slice(None),
        }},
        "observations": {
            "base_ang_vel": term(3, 0.2, history=2), "velocity_commands": term(3, command_name="base_velocity"),
            "gait_phase": term(2, period=0.6), "joint_pos_rel": term(29), "joint_vel_rel": term(29, 0.05, [-1.0, 1.0]),
            "last_action": term(29),
        },
    }  # fmt: skip


def _term(func, scale=None, clip=None, history=0, **params):
    noise = {"operation": "add", "n_min": -0.1, "n_max": 0.1}
    return {
        "func": func, "params": params, "noise": noise, "clip": clip, "scale": scale, "history_length": history,
        "flatten_history_dim": True,
    }  # fmt: skip


def _training():
    return {
        "seed": 42, "episode_length_s": 20.0, "is_finite_horizon": False, "viewer": {"eye": (7.5, 7.5, 7.5)},
        "events": {"push": {"mode": "interval", "params": {"asset_cfg": {"joint_ids": slice(None)}}}},
        "rewards": {"alive": {"weight": 0.15}}, "terminations": {"time_out": {"time_out": True}}, "curriculum": {},
    }  # fmt: skip


def _runner():
    return {
        "seed": 42, "num_steps_per_env": 24, "max_iterations": 50000, "clip_actions": 1.5, "save_interval": 100,
        "experiment_name": "g1", "run_name": "", "logger": "tensorboard", "wandb_project": "g1", "resume": False,
        "load_run": ".*", "class_name": "OnPolicyRunner", "algorithm": {"class_name": "PPO", "gamma": 0.99},
    }  # fmt: skip


def unitree_rl_lab():
    mdp = "isaaclab.envs.mdp.observations:"

    def actuator(joints, stiffness):
        return {
            "class_type": "isaaclab.actuators.actuator_pd:ImplicitActuator", "joint_names_expr": list(joints),
            "effort_limit_sim": 88, "velocity_limit_sim": 32.0, "stiffness": stiffness, "damping": 2.0,
            "armature": 0.01,
        }  # fmt: skip

    asset = {"name": "robot", "joint_names": [".*"], "joint_ids": slice(None), "body_ids": slice(None)}
    terms = {
        "base_ang_vel": _term(mdp + "base_ang_vel", 0.2, history=2),
        "velocity_commands": _term(mdp + "generated_commands", command_name="base_velocity"),
        "gait_phase": _term("unitree_rl_lab.tasks.locomotion.mdp.observations:gait_phase", period=0.6),
        "joint_pos_rel": _term(mdp + "joint_pos_rel", asset_cfg=asset | {"preserve_order": False}),
        "joint_vel_rel": _term(mdp + "joint_vel_rel", 0.05, (-1.0, 1.0)),
        "last_action": _term(mdp + "last_action"),
    }
    env = _training() | {
        "sim": {"dt": 0.005, "gravity": (0.0, 0.0, -9.81), "physx": {"solver_type": 1}}, "decimation": 4,
        "scene": {"num_envs": 4096, "terrain": {"terrain_type": "plane"}, "robot": {
            "prim_path": "/World/Robot", "spawn": {"usd_path": "g1.usd"}, "soft_joint_pos_limit_factor": 0.9,
            "init_state": {"pos": (0.0, 0.0, 0.8), "joint_pos": dict(POSE_PATTERNS), "joint_vel": {".*": 0.0}},
            "actuators": {"knees": actuator(KNEES, 99.098), "others": actuator(OTHERS, {OTHERS[0]: 40.179})},
            "joint_sdk_names": list(JOINTS),
        }},
        "observations": {
            "policy": {
                "concatenate_terms": True, "concatenate_dim": -1, "enable_corruption": True, "history_length": None,
                **{name: term | {"modifiers": None} for name, term in terms.items()},
            },
            "critic": {"height_scan": _term(mdp + "height_scan")},
        },
        "actions": {"JointPositionAction": {
            "class_type": "isaaclab.envs.mdp.actions.joint_actions:JointPositionAction", "asset_name": "robot",
            "debug_vis": False, "clip": None, "joint_names": [".*"], "scale": dict(SCALE_PATTERNS), "offset": 0.0,
            "preserve_order": False, "use_default_offset": True,
        }},
        "commands": {"base_velocity": {
            "class_type": "isaaclab.envs.mdp.commands.velocity_command:UniformVelocityCommand", "ranges": dict(RANGES),
        }},
    }  # fmt: skip
    agent = _runner() | {
        "empirical_normalization": False, "obs_groups": {},
        "policy": {
            "class_name": "ActorCritic", "init_noise_std": 1.0, "actor_obs_normalization": {}, "actor_hidden_dims": [8],
            "critic_hidden_dims": [512, 256], "activation": "elu",
        },
    }  # fmt: skip
    return {"deploy.yaml": deploy(SHUFFLED, 4), "env.yaml": env, "agent.yaml": agent}


def unitree_rl_mjlab():
    mdp = "mjlab.envs.mdp.observations."

    def actuator(joints, stiffness):
        return {
            "target_names_expr": tuple(joints), "transmission_type": ["joint"], "armature": 0.01, "delay_max_lag": 0,
            "stiffness": stiffness, "damping": 2.0, "effort_limit": 88.0,
        }  # fmt: skip

    terms = {
        "base_ang_vel": _term(Name(mdp + "builtin_sensor"), 0.2, history=2, sensor_name="robot/imu_ang_vel"),
        "command": _term(Name(mdp + "generated_commands"), command_name="twist"),
        "phase": _term(Name("src.tasks.velocity.mdp.observations.phase"), period=0.6, command_name="twist"),
        "joint_pos": _term(Name(mdp + "joint_pos_rel"), biased=True),
        "joint_vel": _term(Name(mdp + "joint_vel_rel"), 0.05, (-1.0, 1.0)),
        "actions": _term(Name(mdp + "last_action")),
    }
    env = _training() | {
        "decimation": 4, "sim": {"njmax": 300, "mujoco": {"timestep": 0.005, "integrator": "implicitfast"}},
        "scene": {"num_envs": 1, "sensors": ({"name": "feet"},), "entities": {"robot": {
            "init_state": {"pos": (0, 0, 0.76), "joint_pos": dict(POSE_PATTERNS), "joint_vel": {".*": 0.0}},
            "spec_fn": Name("mjlab.asset_zoo.get_spec"),
            "articulation": {"actuators": (actuator(KNEES, 99.098), actuator(OTHERS, 40.179))},
        }}},
        "observations": {"actor": {
            "terms": {name: term | {"delay_min_lag": 0} for name, term in terms.items()},
            "concatenate_terms": True, "history_length": None, "nan_policy": "disabled",
        }},
        "actions": {"joint_pos": {
            "entity_name": "robot", "clip": None, "transmission_type": ["joint"], "actuator_names": (".*",),
            "scale": dict(SCALE_PATTERNS), "offset": 0.0, "preserve_order": False, "use_default_offset": True,
        }},
        "commands": {"twist": {"entity_name": "robot", "rel_standing_envs": 0.05, "ranges": dict(RANGES)}},
    }  # fmt: skip
    model = {"hidden_dims": (8,), "activation": "elu", "obs_normalization": False, "cnn_cfg": None, "rnn_type": None}
    agent = _runner() | {
        "obs_groups": {"actor": ("actor",), "critic": ("critic",)},
        "actor": model | {"class_name": "MLPModel", "distribution_cfg": {"init_std": 1.0}}, "critic": dict(model),
    }  # fmt: skip

    def listed(values):
        return ",".join(f"{values[joint]:.3f}" for joint in JOINTS)

    metadata = {
        "run_path": "local", "joint_names": ",".join(JOINTS), "joint_stiffness": listed(KP),
        "joint_damping": listed(dict.fromkeys(JOINTS, 2.0)), "default_joint_pos": listed(POSE),
        "command_names": "twist", "observation_names": ",".join(terms), "action_scale": listed(SCALE),
        "observation_terms_scale": "0.200,1.000,1.000,1.000,0.050,1.000",
        "observation_terms_flatten_history_dim": ",".join(["1.000"] * 6),
        "observation_terms_history_length": "2.000" + ",0.000" * 5,
        "observation_terms_clip": "-inf;inf," * 4 + "-1.000;1.000,-inf;inf",
    }  # fmt: skip
    return {"deploy.yaml": deploy(JOINTS, 2), "env.yaml": env, "agent.yaml": agent, METADATA: metadata}
