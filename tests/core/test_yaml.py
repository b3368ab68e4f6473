"""What YAML text means, and that what is written reads back the same."""

import math

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from robustrl_ros.core.documents import parse_document, yaml_text
from robustrl_ros.core.errors import InputError

NUMBERS = {"010": 10, "08": 8, "1e-3": 0.001, "-.5e3": -500.0, "5.": 5.0, "\uff15": 5, "-.INF": -math.inf}
WORDS = ["0o7", "0x1f", "1_000", "yes", "no", "on", "off", "12:30", "2024-01-05", "2024_01_05", "10²", "=", "1" * 200]


@pytest.mark.parametrize("header", ["", "%YAML 1.1\n---\n"])
def test_what_plain_scalars_mean(header):
    meant = NUMBERS | {"tRue": True, "NULL": None} | {word: word for word in WORDS}
    assert repr(parse_document(f"{header}[{', '.join(meant)}]", "x").data) == repr(list(meant.values()))


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("{a:[1, 2], b:{c: d:e}}", {"a": [1, 2], "b": {"c": "d:e"}}),
        ('{"a":1,"b":["c:"]}', {"a": 1, "b": ["c:"]}),
        ("a: &x {b: 1, c: 2}\nd: {c: 3, <<: *x}", {"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}),
        ("a: &x knee\n*x: 2", {"a": "knee", "knee": 2}),
        ("1: !!python/tuple [!!float 2]", {"1": [2]}),
    ],
)
def test_what_collections_mean(text, data):
    assert parse_document(text, "x").data == data


@pytest.mark.parametrize("text", ["%YAML 1.3\n---\na: 1", r'a: "\U99999999"', r'a: "\U00FFFFFF"', "a: 1\n: 2", "{a:}"])
def test_what_the_parser_cannot_take_is_bad_input(text):
    with pytest.raises(InputError):
        parse_document(text, "x")


scalars = st.one_of(
    st.sampled_from([*NUMBERS, *WORDS, "tRue", "none", "1,5", "a:", ""]),
    st.text("01e.-:, a\n[", max_size=5),
    st.floats(allow_nan=False),
    st.integers(-(2**64), 2**64),
    st.booleans(),
    st.none(),
)


@given(st.dictionaries(st.sampled_from(["a", "no", "1e3"]), scalars | st.lists(scalars, max_size=3)), st.booleans())
def test_what_is_written_reads_back_the_same(values, inline):
    text = yaml_text(data := {"kwargs": values}, inline)
    assert repr(parse_document(text, "x").data) == repr(yaml.safe_load(text)) == repr(data)


def test_what_was_read_can_be_written():
    assert yaml_text(parse_document("a:\nb: [1,5]", "x").data) == "a: null\nb: [1, 5]\n"
