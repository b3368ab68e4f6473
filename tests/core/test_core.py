import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from robustrl_ros.core import rotations
from robustrl_ros.core.documents import parse_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.seeds import Purpose, Streams, episode_seed
from robustrl_ros.core.selection import select
from robustrl_ros.core.state import flattened, nested
from robustrl_ros.core.units import parse

vectors = st.lists(st.floats(-1.8, 1.8), min_size=3, max_size=3).map(np.array)


@pytest.mark.parametrize("typed", ["30 ms", "30ms", "30 MS", " 3e1  ms ", "0.03s", ".03 s", "30000 us", "+30 ms"])
def test_a_time_reads_the_same_however_it_is_typed(typed):
    assert parse(typed, "s") == (0.03, "s")


def test_degrees_become_radians():
    assert parse("90 deg", "rad").value == pytest.approx(math.pi / 2)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_number_reads_back(value):
    assert parse(value).value == value


@given(st.text(max_size=12))
def test_any_text_is_a_quantity_or_an_input_error(text):
    try:
        assert math.isfinite(parse(text, "s", "rad").value)
    except InputError as error:
        assert error.problem


def test_yaml_means_what_it_says():
    data = parse_document(b"\xef\xbb\xbfa: 1e-3\r\n\r\nb: 010\r\nc: no\r\nd: TRUE\r\ne: '5'\r\n", "x").data
    assert data == {"a": 0.001, "b": 10, "c": "no", "d": True, "e": "5"}


def test_a_python_tag_is_data(tmp_path):
    text = f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']"
    assert parse_document(text, "x").data == {"a": [f"{tmp_path}/made"]}
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "x:2: a: this key is given twice"),
        ("a:\n\tb: 1", "not tabs"),
        ("a: " + "[" * 40 + "]" * 40, "nested deeper"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        (
            "k0: &k0 [1,1,1,1]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n},*k{n},*k{n},*k{n}]\n" for n in range(20)),
            "values",
        ),
        ("#" * 1_000_001, "larger than"),
        (b"a: caf\xe9", "UTF-8"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_yaml_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_document(text, "x")


def test_episode_seeds_follow_the_formula_and_purposes_never_meet():
    assert episode_seed(3, 5) == 3 * 10007 + 5
    assert episode_seed(2**40, 1) == (2**40 * 10007 + 1) % 2**31
    assert [episode_seed(2**31 - 1, 7, purpose) // 2**31 for purpose in Purpose] == [0, 1, 2, 3]


@given(st.lists(st.integers(1, 300), min_size=1, max_size=6), st.integers(0, 2**31))
def test_a_stream_depends_on_neither_its_neighbours_nor_how_it_is_cut(counts, seed):
    crowd = Streams([5, seed, 6], "key")
    drawn = [crowd.normal(counts[0])[1]]
    crowd.keep(np.array([1]))
    drawn += [crowd.normal(count)[0] for count in counts[1:]]
    np.testing.assert_array_equal(np.concatenate(drawn), Streams([seed], "key").normal(sum(counts))[0])


@given(vectors, vectors)
def test_rotations_agree_with_scipy(a, b):
    q, turn = rotations.from_vector(a), Rotation.from_rotvec(a)
    np.testing.assert_allclose(rotations.to_body(q, b), turn.inv().apply(b), atol=1e-9)
    np.testing.assert_allclose(rotations.down(q), turn.inv().apply([0, 0, -1]), atol=1e-9)
    both = Rotation.from_quat(np.roll(rotations.turned(q, b), -1))
    assert (both.inv() * turn * Rotation.from_rotvec(b)).magnitude() < 1e-9
    np.testing.assert_allclose(rotations.between(q, -rotations.turned(q, b)), b, atol=1e-9)


@given(
    st.recursive(st.integers(), lambda inner: st.dictionaries(st.sampled_from(["a", "b c", "d/e"]), inner, min_size=1))
)
def test_a_state_survives_flattening(state):
    assert nested(flattened({"top": state})) == {"top": state}


def test_a_pattern_that_could_take_for_ever_is_refused():
    with pytest.raises(InputError, match="repeated group"):
        select("joint", ["(.*)*x"], ["left_shoulder_pitch_joint_with_a_long_name"])


def test_a_plug_in_cannot_take_a_name_that_is_taken():
    registry = Registry("defense")
    registry.register("a")(int)
    with pytest.raises(InputError, match="already registered"):
        registry.register("a")(float)
