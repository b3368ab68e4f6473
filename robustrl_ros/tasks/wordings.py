"""How the cube to pick is named."""

from __future__ import annotations

import itertools

COLOURS = {
    "red": (0.85, 0.15, 0.12),
    "green": (0.15, 0.7, 0.2),
    "blue": (0.1, 0.25, 0.9),
    "yellow": (0.92, 0.82, 0.12),
    "purple": (0.6, 0.18, 0.75),
}

_THINGS = (
    "{colour} cube",
    "{colour} block",
    "{colour} one",
    "{colour} object",
    "{colour} box",
    "cube that is {colour}",
)
_ORDERS = (
    "pick up the {}", "lift the {}", "grab the {}", "take the {}", "get the {}", "raise the {}", "pick the {}",
    "grasp the {} and lift it", "please pick up the {}", "lift the {} off the table", "can you get me the {}?",
    "Pick up the {}.", "the {}", "go to the {} and pick it up", "I want the {}", "hold the {} in the air",
    "robot, take the {} from the table", "find the {}, then raise it", "reach for the small {}", "bring up a {} now",
)  # fmt: skip

WORDINGS = {
    "training": tuple(order.format(thing) for order, thing in itertools.product(_ORDERS, _THINGS)),
    # No demonstration has any of these sentences, and each has a word that no demonstration has.
    "unseen": (
        "fetch the {colour} cube",
        "hoist the {colour} block",
        "could you hand over the {colour} piece?",
        "collect the {colour} item",
        "I need that {colour} cube lifted",
        "seize the {colour} brick and hold on to it",
        "Retrieve the block coloured {colour}.",
        "your job is to elevate the {colour} thing",
        "snatch the {colour} cube from the desk",
        "clear away the {colour} block, thanks",
    ),
}
