"""Fitting the compact VLA: its actor, its locators on frozen features, and then LoRA on the vision encoder."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
from safetensors.torch import load_file, save
from torch import Tensor

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.files import write_file
from robustrl_ros.core.seeds import generator
from robustrl_ros.policies.vla.compact_network import UNITS, Encoders, Head, heading
from robustrl_ros.training.imitation.vla_examples import Examples

Augment = Callable[[np.ndarray, np.random.Generator], np.ndarray]
HELD_OUT = 20  # one episode in this many is kept from the locators, to measure them on
WORD_NOISE = 0.5  # on sentence embeddings whose elements are of size 1, so that other wordings mean the same
FEATURE_NOISE = 0.7  # on the gain of each of the encoder's channels
QUERY_NOISE = 0.1  # so that a sentence cannot stand for its episode


class Descent:
    """One stage of the fitting: AdamW, with a warm-up and a cosine decay. `loss` is told the number of the update."""

    def __init__(
        self, groups: Iterable[tuple[Iterable[Tensor], float]], updates: int, loss: Callable[[int], Tensor]
    ) -> None:
        self.updates, self._loss, self._losses = updates, loss, list[float]()
        self._optimiser = torch.optim.AdamW(
            [{"params": list(own), "lr": rate} for own, rate in groups], weight_decay=0.05, fused=True
        )
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / 50, 1) * (1 + math.cos(math.pi * step / updates)) / 2
        )
        self._parameters = [each for group in self._optimiser.param_groups for each in group["params"]]

    @property
    def left(self) -> int:
        return self.updates - int(self._schedule.last_epoch)

    @property
    def error(self) -> float:
        """The mean of the last losses."""
        return float(np.mean(self._losses))

    def update(self) -> None:
        self._optimiser.zero_grad()
        (value := self._loss(self.updates - self.left)).backward()
        if not value.isfinite():
            raise RunError("training diverged; check the demonstrations' units")
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._optimiser.step()
        self._schedule.step()
        self._losses = [*self._losses[-49:], value.item()]

    def state_dict(self) -> dict[str, Any]:
        own = {"optimiser": self._optimiser.state_dict(), "schedule": self._schedule.state_dict()}
        return own | {"losses": self._losses, "parameters": [x.detach() for x in self._parameters]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimiser.load_state_dict(state["optimiser"])
        self._schedule.load_state_dict(state["schedule"])
        self._losses = state["losses"]
        for parameter, value in zip(self._parameters, state["parameters"], strict=True):
            parameter.detach().copy_(value)


class VlaFitting:
    def __init__(
        self, encoders: Encoders, examples: Examples, on_hand: Sequence[bool], symmetry: int, seed: int,
        augment: Augment,
    ) -> None:  # fmt: skip
        self.encoders, self.examples, self._augment, self._seed = encoders, examples, augment, seed
        self._random = generator(seed, "vla training")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.head = Head(encoders.widths, on_hand, examples.chunk.shape[1], symmetry)
        self._state, grasp = torch.tensor(examples.state).float(), torch.tensor(examples.grasp).float()
        self._place, whole = grasp[:, :3], 2 * math.pi / symmetry
        self._turn = (heading(grasp) - heading(self._state) + whole / 2) % whole - whole / 2
        sentences, which = np.unique(examples.sentences, return_inverse=True)
        words = [encoders.read(sentences[first : first + 64].tolist()) for first in range(0, len(sentences), 64)]
        self._words = torch.cat(words)[which]
        held_out = examples.episode[examples.pictured] % HELD_OUT == 0
        self._training, self._held_out = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        self.descent: Descent | None = None  # of the stage that was last begun

    def begin(self, stage: str, updates: int, rank: int) -> Descent:
        """`stage` is `actor`, `locators` or `lora`."""
        self._begun = {"stage": stage, "updates": updates, "rank": rank}, json.dumps(self._random.bit_generator.state)
        builders = {"actor": self._actor, "locators": self._locators, "lora": lambda count: self._lora(count, rank)}
        self.descent = builders[stage](updates)
        return self.descent

    def state_dict(self) -> dict[str, Any]:
        if not self.descent:
            return {}
        own = {"head": self.head.state_dict(), "descent": self.descent.state_dict()}
        return own | {"begun": self._begun, "random": json.dumps(self._random.bit_generator.state)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The stage is begun again with the random numbers that it began with, so that it has the same features."""
        if state:
            arguments, random = state["begun"]
            self._random.bit_generator.state = json.loads(random)
            self.begin(**arguments).load_state_dict(state["descent"])
            self.head.load_state_dict(state["head"])
            self._random.bit_generator.state = json.loads(state["random"])

    def load(self, head: str, adapter: str | None) -> None:
        self.head.load_state_dict(load_file(head))
        if adapter:
            self.encoders.vision = peft.PeftModel.from_pretrained(
                self.encoders.vision, adapter, is_trainable=True
            ).eval()

    def _noise(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._random.standard_normal(shape, dtype=np.float32))

    def _actor(self, updates: int) -> Descent:
        """It is told the place as roughly as a locator would tell it, and nonsense once there is none to reach for."""
        examples, count = self.examples, 256
        chunk, imitated = torch.tensor(examples.chunk / UNITS).float(), torch.tensor(examples.imitated)[..., None]
        usable, reaching = np.flatnonzero(examples.imitated[:, 0]), torch.tensor(examples.reaching)

        def loss(update: int) -> Tensor:
            rows = self._random.choice(usable, count)
            state, place = self._state[rows], self._place[rows]
            place = place + self._noise(count, 3) * (0.002 + 0.02 * (place - state[:, :3]).norm(dim=1, keepdim=True))
            anywhere = torch.where(self._noise(count, 1) > 0, state[:, :3], place.roll(1, 0))
            anywhere = anywhere + 0.06 * self._noise(count, 3) * self._noise(count, 1)
            place = torch.where(reaching[rows, None], place, anywhere)
            turn = torch.where(reaching[rows], self._turn[rows] + 0.05 * self._noise(count), 0.4 * self._noise(count))
            error = (self.head.act(place, turn, state) - chunk[rows]).abs()
            return (error * imitated[rows]).sum() / imitated[rows].sum() / len(UNITS)

        return Descent([(self.head.actor.parameters(), 3e-3)], updates, loss)

    def _patches(self, picked: np.ndarray, augmented: bool) -> list[Tensor]:
        cameras = zip(*(self.examples.pictures[index] for index in picked), strict=True)
        stacks = [np.stack([self._augment(x, self._random) if augmented else x for x in own]) for own in cameras]
        return [self.encoders.see(torch.from_numpy(stack)) for stack in stacks]

    def _locating_loss(self, picked: np.ndarray, patches: Sequence[Tensor]) -> Tensor:
        rows = self.examples.pictured[picked]
        words, angle = self._words[self.examples.episode[rows]], self.head.symmetry * self._turn[rows]
        words, turn = words + WORD_NOISE * self._noise(*words.shape), torch.stack([angle.cos(), angle.sin()], dim=1)
        matcher, total = self.head.matcher, torch.zeros(())
        jitter = [1 + FEATURE_NOISE * self._noise(len(own), 1, 1, own.shape[3]) for own in patches]
        usual = [own.mean(dim=(1, 2), keepdim=True) for own in patches]
        features = [matcher.features(u + (own - u) * j) for own, u, j in zip(patches, usual, jitter, strict=True)]
        query = matcher.query(words)
        for own in features:  # an image answers its own words better than another's: that grounds them at once
            answers = (matcher.keys(own).flatten(1, 2) @ query.T).logsumexp(dim=1)
            total = total + torch.nn.functional.cross_entropy(answers, torch.arange(len(rows)))
        for seen in self.head.estimates(features, query + QUERY_NOISE * self._noise(*query.shape), self._state[rows]):
            error = 100 * (seen.position - self._place[rows]).norm(dim=1)
            log_error = (seen.log_error[:, 0] - (error.detach() + 0.1).log()).square()
            total = total + ((error + 1).log() + 0.1 * log_error + (seen.turn - turn).square().sum(dim=1)).mean()
        return total

    def _locating_parameters(self) -> list[Tensor]:
        return [*self.head.matcher.parameters(), *self.head.locators.parameters()]

    def _locators(self, updates: int) -> Descent:
        learned, count = self._training, 32
        cache: list[Tensor] = []
        with torch.no_grad():
            for first in range(0, len(learned), count):
                patches = self._patches(learned[first : first + count], True)
                cache = cache or [torch.empty((len(learned), *own.shape[1:]), dtype=torch.half) for own in patches]
                for kept, own in zip(cache, patches, strict=True):
                    kept[first : first + count] = own
            matcher = self.head.matcher
            sample = torch.cat([kept[:: max(len(kept) // 256, 1)].float().flatten(0, 2) for kept in cache])
            matcher.mean[:], matcher.deviation[:] = sample.mean(dim=0), sample.std(dim=0) + 1e-3
            matcher.usual_words[:] = self._words.mean(dim=0)
        # It starts on the frames where the hand is far away. In the others, watching the hand would do nearly as well.
        rows = self.examples.pictured[learned]
        farthest = (self._place[rows] - self._state[rows, :3]).norm(dim=1).argsort(descending=True).numpy()

        def loss(update: int) -> Tensor:
            share = np.interp(update / updates, (0.1, 0.25), (0.4, 1))
            drawn = farthest[self._random.integers(math.ceil(share * len(learned)), size=count)]
            return self._locating_loss(learned[drawn], [kept[drawn].float() for kept in cache])

        return Descent([(self._locating_parameters(), 3e-3)], updates, loss)

    def _lora(self, updates: int, rank: int) -> Descent:
        if not isinstance(vision := self.encoders.vision, peft.PeftModel):
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self._seed)
                config = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear")
                vision = self.encoders.vision = peft.get_peft_model(vision, config)

        def loss(update: int) -> Tensor:
            picked = self._random.choice(self._training, 8)
            return self._locating_loss(picked, self._patches(picked, True))

        return Descent(
            [([p for p in vision.parameters() if p.requires_grad], 5e-4), (self._locating_parameters(), 3e-4)],
            updates,
            loss,
        )

    @torch.no_grad()
    def errors(self) -> tuple[float, float]:
        """The median and the 90th percentile, in metres, of the place's error in the episodes that were held out."""
        errors = []
        for picked in np.array_split(self._held_out, math.ceil(len(self._held_out) / 32)):
            rows = self.examples.pictured[picked]
            words = self._words[self.examples.episode[rows]]
            place, _ = self.head.locate(self._patches(picked, False), words, self._state[rows])
            errors += (place - self._place[rows]).norm(dim=1).tolist()
        return float(np.median(errors)), float(np.quantile(errors, 0.9))

    def save(self, folder: Path) -> dict[str, Any]:
        """Returns the keys under which a card names what was written."""
        folder.mkdir(exist_ok=True)
        write_file(folder / "head.safetensors", save(self.head.state_dict()))
        if not isinstance(vision := self.encoders.vision, peft.PeftModel):
            return {"head": "head.safetensors"}
        (folder / "adapter").mkdir(exist_ok=True)
        config = vision.peft_config["default"]
        config.target_modules, config.inference_mode = sorted(config.target_modules), True
        with tempfile.TemporaryDirectory() as scratch:
            config.save_pretrained(scratch)
            write_file(folder / "adapter" / "adapter_config.json", Path(scratch, "adapter_config.json").read_bytes())
        weights = peft.get_peft_model_state_dict(vision, save_embedding_layers=False)
        write_file(folder / "adapter" / "adapter_model.safetensors", save(weights))
        return {"head": "head.safetensors", "adapter": "adapter"}
