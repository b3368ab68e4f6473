"""What the G1's remote says to the bridge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustrl_ros.drivers.unitree.remote import Presses, stop_among
from robustrl_ros.messages.unitree.remote import BUTTONS


def said(*states, deadman="r1", each=0.1):
    presses = Presses()
    return [
        word for n, state in enumerate(states) for word in presses.words(frozenset(state.split()), deadman, n * each)
    ]


@pytest.mark.parametrize(
    ("states", "words"),
    [
        (["", "a", "a", ""], ["start"]),
        (["r1", "r1 start", "r1", "r1 a", "r1"], ["arm", "start"]),
        (["", "l1", "l1 a", "l1", ""], []),
        (["", "a", "l1 a", ""], []),  # a chord whose second button went down first
        (["", "l1 a", "a", ""], []),  # and one that is let go in turn
        (["", "a start", ""], []),
        (["a", "a", ""], []),  # down from before the bridge listened
        (["", *["a"] * 30, ""], []),  # stuck for three seconds
    ],
)
def test_a_button_counts_only_when_it_is_pressed_alone(states, words):
    assert said(*states) == words


def test_the_robots_own_chords_never_count_even_with_the_dead_man_button():
    assert said("l2", "l2 a", "l2", "", deadman="l2") == []
    assert said("", "r1 a", "", deadman=None) == []


@given(st.lists(st.sets(st.sampled_from(BUTTONS), min_size=1, max_size=3), min_size=1, max_size=5))
def test_no_chord_says_a_word(states):
    used = set().union(*states) - {"r1"}
    words = said("", *map(" ".join, states), "")
    gaps = {"r1"} in states
    assert gaps or words == {frozenset(["a"]): ["start"], frozenset(["start"]): ["arm"]}.get(frozenset(used), [])


@given(st.frozensets(st.sampled_from(BUTTONS)))
def test_select_and_the_damping_chord_stop_whatever_else_is_down(others):
    assert stop_among(others | {"select"}) and stop_among(others | {"l2", "b"})
    assert not stop_among(others - {"select", "b"}) and not stop_among(others - {"select", "l2"})
