"""Shifts that make a policy fail in one way. The rules were tuned on TUNING, and are scored on HELD_OUT."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared" / "policies"
WALK = {"duration": 6}
PLATE = {"scene": str(Path(__file__).with_name("plate.xml"))}


def dynamics(mode, low, high, **keys):
    return {"channel": "dynamics", "mode": mode, "severity": [low, high], **keys}


def ice(low, high):
    return "slipped", dynamics("scale", low, high, param="friction")


def bars(low, high):
    return "tripped", dynamics("bars", low, high, must_cross=False, start="0.7 m")


def weak(joints, low, high):
    return "saturated", dynamics("weak", low, high, joints=joints)


def late(param, low, high):
    return "oscillated", {
        "channel": "latency",
        "mode": "fixed",
        "param": param,
        "severity": [f"{low} ms", f"{high} ms"],
    }


def shoved(low, high):
    return "pushed", dynamics("push", f"{low} m/s", f"{high} m/s", every="20 s", start="2 s")


def loaded(low, high):
    return "sagged", dynamics("payload", f"{low} kg", f"{high} kg")


def misread(param, mode, low, high, **keys):
    return "bad_input", {"channel": "observation", "mode": mode, "param": param, "severity": [low, high], **keys}


def driven(joints, low, high):
    return "joint_stop", {
        "channel": "action",
        "mode": "shift",
        "param": "joint_target",
        "joints": joints,
        "severity": [low, high],
    }


def misplaced(param, low, high):
    return "missed", {"channel": "observation", "mode": "shift", "param": param, "severity": [low, high]}


def greasy(bodies, low, high):
    return "dropped", dynamics("scale", low, high, param="friction", bodies=bodies)


# An entry has a task, a policy, the task's options, and cases. A case is a cause, and the shift or options for it.
TUNING = [
    ("g1/walk", "g1_walk", WALK, [
        ice(0.03, 0.08), bars(0.1, 0.16), weak("*knee*", 0.75, 0.9), weak("*ankle_pitch*", 0.9, 1),
        late("action_delay", 100, 140), late("obs_delay", 110, 150), shoved(2, 3), loaded(45, 60),
        misread("joint_position", "bias", 0.3, 0.5),
        misread("angular_velocity", "gauss", 4, 6), driven("*ankle_roll*", 1.2, 1.6),
        ("lost_reference", {"command": [0.2, 0, 0]}),
    ]),
    ("g1/walk", "g1_walk_robust", WALK, [
        ice(0.11, 0.13), ice(0.02, 0.06), bars(0.12, 0.2), weak("left_knee", 0.85, 1),
        late("action_delay", 260, 320), shoved(2.5, 3.5), loaded(60, 80), misread("orientation", "bias", 0.4, 0.6),
    ]),
    ("go2/walk", "go2_walk", WALK, [
        ice(0.01, 0.03), bars(0.15, 0.22), weak("*calf*", 0.75, 0.9), late("action_delay", 90, 130), shoved(4, 5),
        loaded(25, 35), misread("joint_velocity", "gauss", 20, 30), driven("*calf*", 2, 2.5),
    ]),
    ("franka/reach", "franka_reach", {}, [
        misplaced("tool_position", 0.025, 0.04), late("action_delay", 400, 600), ("too_late", {"duration": 0.6}),
        ("collided", PLATE), weak("fr3_joint2", 0.8, 0.95),
    ]),
    ("franka/drawer", "franka_drawer", {}, [
        greasy("handle", 0.1, 0.3), ("too_late", {"duration": 2.6}),
        ("joint_stop", {"cabinet_offset": [-0.15, 0, -0.05]}), misplaced("handle_position", -0.05, -0.04),
    ]),
]  # fmt: skip
HELD_OUT = [
    *(
        (task, str(SHARED / name), WALK, [
            ice(0.04, 0.1), bars(0.09, 0.14), weak("right_knee", 0.8, 0.95), weak("*hip_pitch*", 0.85, 0.97),
            late("action_delay", *delays), shoved(1.8, 2.8), loaded(*loads),
            misread("joint_position", "bias", 0.25, 0.45), misread("joint_velocity", "gauss", 15, 25),
            driven("*ankle_pitch*", 1.5, 2),
        ])
        for task, name, delays, loads in [
            ("g1/walk", "playground/card.yaml", (56, 80), (30, 45)),
            ("g1/walk", "isaac_lab", (110, 150), (40, 55)),
            ("g1/walk", "unitree_mjlab", (90, 130), (40, 55)),
            ("g1_23dof/walk", "g1_23dof", (110, 150), (40, 55)),
        ]
    ),
    ("go2/walk", str(SHARED / "go2" / "robot_lab"), WALK, [
        ice(0.015, 0.04), bars(0.17, 0.25), weak("R?_calf", 0.8, 0.95), late("action_delay", 70, 110), shoved(3.5, 4.5),
        loaded(22, 30), misread("angular_velocity", "gauss", 8, 12),
    ]),
    ("franka/reach", "expert", {}, [
        misplaced("tool_position", -0.045, -0.03), ("too_late", {"duration": 0.8}), ("collided", PLATE),
    ]),
    ("franka/drawer", "expert", {}, [
        greasy("fr3_*", 0.05, 0.25), ("too_late", {"duration": 2.3}),
        ("joint_stop", {"cabinet_offset": [-0.12, 0, -0.12]}),
    ]),
    ("franka/pick", "expert", {}, [
        misplaced("object_position", 0.045, 0.06), ("too_late", {"duration": 1.8}),
        ("dropped", dynamics("scale", 40, 60, param="mass", bodies="object")),
    ]),
]  # fmt: skip
AT_THE_LIMIT = [  # where `margins` finds that each public policy fails, and a tenth beyond
    (task, str(SHARED / name), {}, [
        ice(0.9 * friction, friction), late("action_delay", delay, 1.1 * delay), late("obs_delay", delay, 1.1 * delay),
        shoved(push, 1.1 * push),
    ])
    for task, name, friction, delay, push in [
        ("g1/walk", "playground/card.yaml", 0.264, 36, 0.6),
        ("g1/walk", "isaac_lab", 0.121, 88, 1.6),
        ("g1/walk", "unitree_mjlab", 0.169, 40, 2.6),
        ("g1_23dof/walk", "g1_23dof", 0.074, 52, 1.5),
        ("go2/walk", "go2/robot_lab", 0.121, 20, 4.5),
    ]
]  # fmt: skip
