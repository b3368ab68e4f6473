"""However people spell a quantity or a list, it reads as they meant it or is refused, in every kind of file."""

import random

import pytest
import yaml
from conftest import ROOT
from runs import g1, rows, runner_of, shift
from studies import swept

from robustrl_ros.core.documents import parse_document, read_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.stage import Setup
from robustrl_ros.core.stored import reading_stored
from robustrl_ros.drivers.disrupt.disruption import read_shift
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.terms import TERMS
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.shifts.binding import bind_shifts
from robustrl_ros.studies.replay import Replay
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import load_suite
from robustrl_ros.tasks.walk import Walk
from robustrl_ros.training.online.recipe import OnlineRecipe

CARD = ROOT / "config/policies/g1_walk/card.yaml"
# A shift, the values that may be drawn for it, and its units with how many of each make the SI one.
SHIFTS = [
    ("latency", "fixed", "action_delay", (0.002, 0.05, 0.15, 0.5, 1.25, 1.5), {"s": 1, "ms": 1e3, "us": 1e6}),
    ("dynamics", "scale", "mass", (0.05, 0.5, 1.25, 1.5, 1.9, 2, 3), {"": 1}),
    ("dynamics", "translate", "com", (-0.1, -0.02, -0.005, 0.015, 0.02, 0.5), {"": 1, "m": 1, "cm": 100, "mm": 1e3}),
    ("dynamics", "push", "force", (0.5, 2, 12.5, 1000, 1500), {"": 1, "N": 1}),
]


def spell(draw, value, units, unit=None):
    """One number as somebody might type it, and whether that is the way of the docs."""
    unit = draw.choice(list(units)) if unit is None else unit
    number = round(value * units[unit], 9)
    clean = f"{number:.10g}"
    text = draw.choice(
        [clean] * 4 + [f"{number:.4f}", f"{number:.3e}", clean.replace("0.", ".", abs(number) < 1)]
        + [clean.replace(".", ",")] * 3
        + [f"{number:,.10g}", f"{number:_.10g}", f"{number:,.10g}".replace(",", " "), clean.replace("-", "−")]
    )  # fmt: skip
    return text + (unit and draw.choice([" ", ""]) + draw.choice([unit, unit.upper()])), text == clean


def spell_list(draw, values, units):
    if len(units) > 1 and draw.random() < 0.25:  # the unit is given once, at the end
        unit = draw.choice([unit for unit in units if unit])
        texts = [f"{round(value * units[unit], 9):.10g}" for value in values]
        return f"[{', '.join(texts)} {unit}]", False
    unit = draw.choice(list(units))
    texts, clean = zip(*(spell(draw, value, units, unit) for value in values), strict=True)
    commas = any("," in text for text in texts)  # whoever writes 1,5 does not part values by a bare comma too
    separator = draw.choice([", ", "; ", " , "] if commas else [", ", ",", " , ", "; ", " "])
    return f"[{separator.join(texts)}]", all(clean) and separator == ", "


def mapping(draw, indent, **keys):
    pairs = [f"{key}: {value}" for key, value in keys.items()]
    draw.shuffle(pairs)
    return draw.choice([f"{{{', '.join(pairs)}}}", f"{{{','.join(pairs)}}}", f"\n{' ' * indent}".join(pairs)])


@pytest.fixture(scope="module")
def ends():
    """A shift's severity in SI units, as the G1 takes it."""
    runner = runner_of(g1())
    setup = Setup(runner.plan.interface, runner.plan.reads, list, runner.plant.parameters)
    return lambda spec: list(dict.fromkeys(bind_shifts([spec], setup, 1).shifts[0].stage.strength.in_si[:2]))


def a_shift(draw, several=False):
    channel, mode, param, values, units = draw.choice(SHIFTS)
    meant = sorted(draw.sample(values, draw.choice([1, 2, 3] if several else [1, 2])))
    text, clean = spell_list(draw, meant, units) if several or len(meant) > 1 else spell(draw, meant[0], units)
    return {"channel": channel, "mode": mode, "param": param}, text, meant, clean


def in_a_scenario(draw, path, ends):
    keys, text, meant, clean = a_shift(draw)
    path.write_text(f"task: g1/walk\npolicy: g1_walk\nshifts:\n  - {mapping(draw, 4, **keys, severity=text)}\n")
    return meant, clean, lambda: ends(load_scenario(path).shifts[0])


def in_an_override(draw, path, ends):
    keys, text, meant, clean = a_shift(draw)
    path.write_text(yaml.safe_dump(g1(keys | {"severity": 1})))
    return meant, clean, lambda: ends(load_scenario(path, [f"shifts.0.severity={text}"]).shifts[0])


def in_a_recipe(draw, path, ends):
    keys, text, meant, clean = a_shift(draw)
    steps, plain = spell(draw, count := draw.choice([500, 20_000, 1_500_000]), {"": 1})
    path.write_text(f"method: ppo\nsteps: {steps}\nshifts:\n  - {mapping(draw, 4, **keys, severity=text)}\n")

    def taken():
        recipe = OnlineRecipe.build(read_document(path).data)
        return [recipe.steps, *ends(recipe.shifts[0])]

    return [count, *meant], clean and plain, taken


def in_a_suite(draw, path, ends):
    keys, text, meant, clean = a_shift(draw, several=True)
    path.write_text(f"policies: g1_walk\nshifts:\n  - {mapping(draw, 4, **keys, severities=text)}\n")
    return (
        meant,
        clean,
        lambda: [c.labels.severity for c in Sweep(load_suite(str(path))).cells.values() if c.rank[2]],
    )


def in_levels(draw, path, ends):
    keys, text, meant, clean = a_shift(draw, several=True)
    path.write_text(f"format: 1\naxes:\n  own:\n    {mapping(draw, 4, shift=keys, ladder=text)}\n")
    return (
        meant,
        clean,
        lambda: [ends(axis.at(x))[0] for axis in load_levels(str(path)).axes.values() for x in axis.ladder],
    )


def in_a_card(draw, path, ends):
    offsets = sorted(draw.sample([0, 0.25, 0.5, 1.5], draw.choice([1, 2])))
    (listed, clean), (text, plain) = spell_list(draw, offsets, {"": 1}), spell(draw, 1.25, {"": 1})
    clock = mapping(draw, 4, term="clock", function="sin", frequency=text, offsets=listed)
    card = {key: value for key, value in yaml.safe_load(CARD.read_text()).items() if key != "observation"}
    path.write_text(f"{yaml.safe_dump(card)}observation:\n  - {clock}\n")

    def taken():
        term = TERMS["clock"].build(Card.build(read_document(path).data).observation[0].model_extra)
        return [term.frequency, *term.offsets]

    return [1.25, *offsets], clean and plain, taken


def in_task_options(draw, path, ends):
    command = [draw.choice([0, 0.5, 1, -0.25]) for _ in range(3)]
    (listed, clean), (text, plain) = spell_list(draw, command, {"": 1}), spell(draw, 1.5, {"": 1, "s": 1, "ms": 1e3})
    path.write_text(
        f"task: g1/walk\npolicy: g1_walk\ntask_options:\n  {mapping(draw, 2, command=listed, duration=text)}"
    )

    def taken():
        task = Walk.build(load_scenario(path).task_options)
        return [task.duration, *task.command]

    return [1.5, *command], clean and plain, taken


@pytest.mark.parametrize(
    "place", [in_a_scenario, in_an_override, in_a_recipe, in_a_suite, in_levels, in_a_card, in_task_options]
)
def test_a_value_reads_as_it_was_meant_or_is_refused(place, ends, tmp_path):
    draw, outcomes = random.Random(place.__name__), set()
    for number in range(40 if place is in_a_suite else 150):
        meant, clean, taken = place(draw, path := tmp_path / f"{number}.yaml", ends)
        try:
            assert taken() == pytest.approx(meant), path.read_text()
            outcomes.add("read")
        except InputError:
            assert not clean, path.read_text()
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    "text",
    [
        "[0,1,2]",
        "[0.5,0,0]",
        "[0,1]",
        "[-1,1]",
        "[0,0.5]",
        "[10 ms,20 ms]",
        "[[1,2],[3,4]]",
        "[0,0,1, 0,1,0]",
        "{a: 1,b: 2}",
    ],
)
def test_an_ordinary_list_needs_no_spaces(text):
    assert parse_document(text, "x").data == yaml.safe_load(text)


DELAYED = "channel: latency, mode: fixed, param: action_delay"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"shifts: [{{{DELAYED}, severity: 0,15 s}}]", r"yaml:3: shifts\[0\].severity: '0,15 s' has a comma"),
        (f"shifts: [{{{DELAYED}, severity: 0, 15 s}}]", "has a comma"),
        (f"shifts: [{{{DELAYED}, severity: 0.2}}]", "write `0.2 s` or `0.2 steps`"),
        (f"shifts: [{{{DELAYED}, severity: [0, 0.1]}}]", "write `0.1 s` or `0.1 steps`"),
        (f"shifts: [{{{DELAYED}, severity: 1, schedule: {{name: step, at: 2.5}}}}]", "at: 2.5 needs its unit"),
        ("shifts: [{channel: action, mode: lag, severity: 0.05}]", "0.05 needs its unit"),
        ("shifts: [{channel: dynamics, mode: translate, param: com, severity: [-2, 2 cm]}]", "-2 has none"),
        ("shifts: [{channel: dynamics, mode: scale, param: mass, severity: 2, independent}]", "has no value"),
        (
            "shifts:\n- channel: dynamics\n  mode: weak\n  joints:\n  severity: 1",
            r"yaml:6: shifts\[0\].joints: .* no value",
        ),
        ("level:", "level: this key has no value"),
        ("safety:\n  gate:", "safety.gate: this key has no value"),
        ("episodes: true", "episodes: expected a number, not true"),
        ("episodes: 1,000", "has a comma"),
        ("task_options: {command: [true, 0, 0]}", "command: expected a number, not true"),
        ("defenses: [{name: smoothing, window: true}]", "window: expected a number"),
        ("task_options: {kwargs: {enable_wind: no}}", "would be passed on as text"),
        ("task_options:\n  kwargs:\n    g: 9,81", "has a comma"),
    ],
)
def test_the_refusal_names_the_cause(text, message, tmp_path):
    (path := tmp_path / "typed.yaml").write_text(f"task: g1/walk\npolicy: g1_walk\n{text}\n")
    with pytest.raises(InputError, match=message):
        Runner.load(load_scenario(path))


def test_an_override_needs_a_value_and_null_is_the_default():
    assert load_scenario("g1_l1", ["level=null"]).level is None
    with pytest.raises(InputError, match="no value after"):
        load_scenario("g1_l1", ["level="])
    assert load_suite("g1", ["seeds=[0,1]"]).seeds == [0, 1]
    assert read_shift("mode=gauss,severity=0.1").severity == 0.1
    with pytest.raises(InputError, match="has a comma"):
        read_shift("mode=gauss,severity=0,1")


def test_two_whole_delays_need_no_space():
    suite = load_suite("levels", ["shifts=[{axis: action_delay, severities: [1,2]}]"])
    assert list(Sweep(suite).cells)[1:] == ["action_delay 20 ms", "action_delay 40 ms"]


@pytest.mark.parametrize(
    ("stated", "line"),
    [
        (shift("latency", "fixed", "0.15 s", "action_delay"), "latency fixed action_delay: 150 ms (7.5 steps)"),
        (
            shift("dynamics", "weak", [0, 0.5], joints="*_knee", schedule={"name": "step", "at": 3}),
            "dynamics weak: 0 % to 50 %, drawn each episode, joints [left_knee_joint, right_knee_joint], "
            "on a step schedule: at 60 ms (3 steps)",
        ),
        (
            shift("dynamics", "push", "50 cm/s", every=10),
            "dynamics push velocity: 0.5 m/s, every 200 ms (10 steps), start 100 ms (5 steps)",
        ),
    ],
)
def test_a_shift_says_how_it_was_understood(stated, line):
    assert runner_of(g1(stated)).plan.shifts[0].understood() == line


def test_a_stored_sweep_replays_with_the_meaning_that_it_ran_with(tmp_path):
    parts = [shift("latency", "fixed", 1.5, "obs_delay"), shift("dynamics", "translate", [-0.02, "2 cm"], "com")]
    suite = {"policies": "g1_walk", "task_options": {"duration": 0.2}, "episodes": 1}
    with reading_stored():
        swept(suite | {"shifts": [{"parts": parts, "alone": False}]}, tmp_path)
    again = Replay.of(tmp_path, read_manifest(tmp_path), 2)
    assert (
        again.run()["trajectory_hash"] == rows(tmp_path)[1]["trajectory_hash"] != rows(tmp_path)[0]["trajectory_hash"]
    )
