"""A scenario as the proxy reads it. The benchmark is its task, and the server its policy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from robustrl_ros.core import plugins
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import Options, check_format, one_or_many
from robustrl_ros.core.pictures import Size
from robustrl_ros.core.units import measured_in
from robustrl_ros.engine.scenario import FORMAT, Scenario, find_scenario, override
from robustrl_ros.messages.model_servers import Fields
from robustrl_ros.plants.libero.simulation import AT_REST
from robustrl_ros.plants.libero.task import SUITES
from robustrl_ros.policies.vla.conventions import LIBERO_RATE
from robustrl_ros.tasks.base import MAX_STEPS

TIMEOUT = 120.0  # s for a server's reply, where the scenario gives no `timeout`. Its first may include compiling
_DECIDED_ELSEWHERE = ("task", "task_options", "robot", "episodes", "policy", "policy_options")
_LIBERO_IMAGES = {"agentview": "observation/image", "wrist": "observation/wrist_image"}


class ProxySettings(Options):
    """A scenario's `proxy`: what the wire does not say. The defaults are LIBERO's."""

    rate: Annotated[float, measured_in("Hz"), Field(ge=0.1, le=1000)] | None = None
    max_steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    rest_action: Annotated[list[float], Field(min_length=1, max_length=1000)] | None = None
    grippers: Annotated[list[Annotated[int, Field(ge=0)]], one_or_many] | None = None  # their places in an action

    # Between the protocols: openpi's key for each of vla-eval's, and what openpi's own client would do.
    images: dict[str, str] = Field(_LIBERO_IMAGES, min_length=1, max_length=8)
    state: dict[str, str] = Field({"states": "observation/state"}, max_length=16)
    prompt: str = "prompt"
    image_size: Size = (224, 224)
    chunk_steps: int = Field(5, ge=1, le=1000)

    def for_episode(self, task: Fields, wishes: Fields) -> ProxySettings:
        """With what is known of LIBERO filled in, if `task` is one of its. `wishes` are the server's."""
        if not (suite := re.match("|".join(SUITES), str(task.get("suite")))):
            return self
        known = {"rate": LIBERO_RATE, "max_steps": SUITES[suite[0]].steps, "grippers": [len(AT_REST) - 1]}
        known |= {} if wishes.get("absolute_action") else {"rest_action": AT_REST.tolist()}
        return self.model_copy(update={key: x for key, x in known.items() if getattr(self, key) is None})


def load_proxy_scenario(typed: str, overrides: Sequence[str], server: str) -> tuple[Scenario, list[str]]:
    """And those of its keys that have no say here."""
    document = read_document(path := find_scenario(typed))
    for each in overrides:
        override(document, each)
    with document.placing():
        check_format(document.data, FORMAT, "scenarios")
        unused = [key for key in document.data if key.lower() in _DECIDED_ELSEWHERE]
        for key in unused:
            del document.data[key]
        document.data.update(task="a benchmark", policy=server)
        scenario = Scenario.build(document.data)
        scenario._document, scenario._folder = document, path.resolve().parent
        for key, why in (
            ("level", "a level belongs to a task, so list its shifts"),
            *((key, "the proxy drives no robot") for key in ("plant", "safety", "hardware")),
            ("clock", "the benchmark keeps the time"),
        ):
            if getattr(scenario, key) != Scenario.model_fields[key].default:
                raise InputError(why, key)
        plugins.load_installed()
        for index, module in enumerate(scenario.plugins):
            with within("plugins", index):
                plugins.import_user_module(module)
    scenario.timeout = scenario.timeout if "timeout" in scenario.model_fields_set else TIMEOUT
    return scenario, unused
