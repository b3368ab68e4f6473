"""A LeRobot policy, in this process, with its own pre- and postprocessors."""

from __future__ import annotations

import importlib.util
from pathlib import Path

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla import hub
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, Planner
from robustrl_ros.policies.vla.card import TERMS, VlaCard
from robustrl_ros.policies.vla.conventions import Request
from robustrl_ros.policies.vla.pi0 import torch_device


@BACKENDS.register("lerobot")
class LeRobot(Backend):
    model: str
    device: str = "auto"

    def check(self, card: VlaCard, folder: Path) -> None:
        hub.locate_models(self, ["model"], folder)

    def files(self) -> list[Path]:
        return hub.local_files(self.model)

    def load(self, card: VlaCard) -> Planner:
        if importlib.util.find_spec("lerobot") is None:
            raise InputError("this policy needs LeRobot: run pip install lerobot, with the extra that its kind needs")
        return LeRobotPlanner(self, card)


class LeRobotPlanner(Planner):
    def __init__(self, settings: LeRobot, card: VlaCard) -> None:
        self._device, name = torch_device(settings.device), settings.model
        with hub.fetching(name):
            from lerobot.configs.policies import PreTrainedConfig
            from lerobot.policies.factory import get_policy_class, make_pre_post_processors

            config = PreTrainedConfig.from_pretrained(name)
            config.device = str(self._device)
            self._check(config, card)
            self._policy = get_policy_class(config.type).from_pretrained(name, config=config).eval()
            self._before, self._after = make_pre_post_processors(
                config, pretrained_path=name, preprocessor_overrides={"device_processor": {"device": config.device}}
            )

    @staticmethod
    def _check(config: object, card: VlaCard) -> None:
        if (history := getattr(config, "n_obs_steps", 1)) > 1:
            raise InputError(f"this policy reads its last {history} observations, and a card gives it one", "model")
        shapes = {key: (3, *image.size[::-1]) for key, image in card.images.items()}
        given = shapes | {key: (sum(TERMS[term] for term in terms),) for key, terms in card.state.items()}
        wanted = {key: tuple(x.shape) for key, x in getattr(config, "input_features", {}).items()}
        for key, shape in given.items():
            if wanted.get(key) != shape:
                raise InputError(f"the card gives {key} as {shape}, and the policy reads {wanted}; change the card")

    def plan(self, request: Request) -> np.ndarray:
        import torch

        chunks = []
        for row, seed in enumerate(request.seeds):
            batch = {key: torch.from_numpy(x[row : row + 1]).movedim(3, 1) / 255 for key, x in request.images.items()}
            batch |= {key: torch.from_numpy(x[row : row + 1]) for key, x in request.state.items()}
            with torch.no_grad(), torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
                torch.manual_seed(seed)
                self._policy.reset()
                chunk = self._policy.predict_action_chunk(self._before(batch | {"task": request.prompts[row]}))
                chunks.append(torch.cat([self._after(action) for action in chunk.unbind(1)]).float().cpu().numpy())
        return np.array(chunks)
