"""`robustrl train vla`: from demonstrations to the compact VLA's head, its LoRA adapter and its card."""

from __future__ import annotations

import functools
import hashlib
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.interface import Interface, camera_signal
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.core.pictures import Size
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.core.stage import Setup
from robustrl_ros.core.units import measured_in
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.base import FILE_OPTIONS
from robustrl_ros.policies.loading import describe_policy, locate_policy
from robustrl_ros.policies.vla import compact, hub
from robustrl_ros.policies.vla.card import default_arm
from robustrl_ros.policies.vla.source import VlaSource
from robustrl_ros.results import provenance
from robustrl_ros.runs.policy_views import SEEN_CHANNELS
from robustrl_ros.shifts.base import SHIFTS
from robustrl_ros.shifts.images import ImageShift
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.policy_under_test import Json, PolicyUnderTest, as_json
from robustrl_ros.training.imitation.demonstrations import Demonstration, Recorder
from robustrl_ros.training.imitation.lerobot_dataset import Dataset, DatasetLayout
from robustrl_ros.training.imitation.vla_examples import examples_of
from robustrl_ros.training.outputs import BEFORE_LORA, OF_A_VLA, write_card
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.run import TrainingRun
from robustrl_ros.training.weaknesses import Findings, Weaknesses

if TYPE_CHECKING:
    from robustrl_ros.training.imitation.vla_fitting import VlaFitting

Rate = Annotated[float, measured_in("Hz"), Field(ge=0.1, le=100)]
_SHARED = {"vision", "blocks", "language", "horizon", "symmetry"}  # keys of a recipe and of a card's back end
Count = Annotated[int, Field(ge=1, le=10**7)]


class CameraSpec(Options):
    size: Size = (112, 112)
    on_hand: bool = False


class Updates(Options):
    actor: Count = 6000
    locators: Count = 2500
    lora: Count = 400


class VlaRecipe(Recipe):
    description: str = ""
    cameras: dict[str, CameraSpec] = Field({}, max_length=8)
    rate: Rate = Field(10.0, ge=1)
    picture_rate: Rate = 2.5  # of the frames that are learned from
    episodes: int = Field(500, ge=2, le=MAX_EPISODES)  # to record, or the most to read
    task_options: dict[str, Any] = Field({})  # of the task `pick`, to record on
    shifts: list[ShiftSpec] = Field([])  # while recording
    dataset: DatasetLayout = DatasetLayout()
    augment: dict[str, Any] = Field({})  # image shifts by mode, each with its severity or range
    augment_chance: float = Field(0.35, gt=0, le=1)  # of each, on each image
    vision: str = "facebook/dinov2-small"
    blocks: int = Field(3, ge=1, le=100)
    language: str = "sentence-transformers/all-MiniLM-L6-v2"
    horizon: int = Field(10, ge=1, le=200)
    symmetry: int = Field(2, ge=1, le=8)  # how many headings of the hand in a full turn grasp alike
    start: str | None = None  # a compact VLA to go on from, with LoRA alone
    against: Annotated[list[str], one_or_many] = Field([], max_length=100)  # results of `margins` or `search`
    reach: float = Field(1.5, gt=0, le=10)  # how far hardening goes, as a multiple of the way to a failure
    rank: int = Field(8, ge=1, le=256)
    updates: Updates = Updates()

    @model_validator(mode="after")
    def _complete(self) -> VlaRecipe:
        if not self.cameras and not self.start:
            raise InputError("this is required, or else a `start` to take them from", "cameras")
        if self.against and (not self.start or self.dataset.path):
            raise InputError("this needs a `start` to fine-tune, and the simulated expert, not a dataset", "against")
        return self

    def locate(self, folder: Path) -> None:
        self.against = [str(folder / Path(each).expanduser()) for each in self.against]
        hub.locate_models(self, ("vision", "language"), folder)
        with within("start"):
            self.start = self.start and locate_policy(self.start, folder)
        self.dataset.path = self.dataset.path and str(folder / Path(self.dataset.path).expanduser())


class _Deferred:
    """The fitting as a part of a checkpoint. It is loaded later, once the demonstrations have been recorded again."""

    def __init__(self, run: VlaRun) -> None:
        self._run, self.loaded = run, dict[str, Any]()

    def state_dict(self) -> dict[str, Any]:
        return self._run.fitting.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.loaded = state


class VlaRun(TrainingRun):
    """Building one also loads the encoders and reads the dataset."""

    recipe_type, files, unit = VlaRecipe, OF_A_VLA, "updates"
    checkpoints = 100  # they are small, and LoRA's few updates take much of the time

    def __init__(self, recipe: VlaRecipe, seed: int) -> None:
        hub.need_libraries()
        import torch

        threads = torch.get_num_threads()
        super().__init__(recipe, seed)
        torch.set_num_threads(threads)  # unlike a perceptron, an encoder gains from those in OMP_NUM_THREADS
        with within("start"):
            self._start = self._find_start(recipe.start) if recipe.start else None
        sizes = {name: camera.size for name, camera in recipe.cameras.items()}
        self._stages: dict[str, int] = recipe.updates.model_dump(include={"lora"} if recipe.start else None)
        self.steps, self._state = sum(self._stages.values()), _Deferred(self)
        with within("against"):
            weaknesses = self._weaknesses() if recipe.against else Weaknesses()
        self.notes, self._against = weaknesses.notes, dict(weaknesses.shifts)
        of_images = [weaknesses.shifts.pop(name) for name, x in self._against.items() if x["channel"] == "image"]
        self._augmentations = self._bind_augmentations(of_images)
        self.reads = [str(Path(self._start.head).resolve())] if self._start else []
        self._demonstrations: list[Demonstration] = []
        self._recorder: Recorder | None = None
        if recipe.dataset.path:
            if recipe.shifts:
                raise InputError("they act while the expert is recorded; with a dataset, use `augment`", "shifts")
            with within("dataset"):
                source = Dataset(Path(recipe.dataset.path), recipe.dataset, sizes)
                if recipe.rate > source.fps:
                    raise InputError(f"it has {source.fps:g} frames a second; lower the recipe's `rate` to that")
                self._demonstrations = source.read(recipe.rate, recipe.picture_rate, recipe.episodes)
                examples_of(self._demonstrations, recipe.rate, 1)
        else:
            self._recorder = Recorder(
                recipe.task_options, recipe.shifts, recipe.rate, recipe.picture_rate, sizes, weaknesses
            )
        from robustrl_ros.policies.vla.compact_network import Encoders

        self._encoders = Encoders(recipe.vision, recipe.blocks, recipe.language)
        for name, size in sizes.items():
            if any(side % self._encoders.patch for side in size):
                raise InputError(
                    f"must be a multiple of the encoder's {self._encoders.patch} px", "cameras", name, "size"
                )

    def _find_start(self, policy: str) -> compact.Compact:
        """The recipe takes from it whatever it leaves out of the network's shape."""
        source = describe_policy(policy)
        if not isinstance(source, VlaSource) or not isinstance(source.backend, compact.Compact):
            raise InputError(f"{source.name} is not a policy that `robustrl train vla` made")
        recipe, backend, card = self.recipe, source.backend, source.card
        cameras = {
            key: CameraSpec(size=x.size, on_hand=key in backend.on_hand) for key, x in source.card.images.items()
        }
        for key, value in (backend.model_dump(include=_SHARED) | {"rate": card.rate, "cameras": cameras}).items():
            if key not in recipe.model_fields_set:
                setattr(recipe, key, value)
        ours = self._backend() | {"rate": recipe.rate, "cameras": [(key, x.size) for key, x in recipe.cameras.items()]}
        theirs = backend.model_dump() | {"rate": card.rate}
        theirs["cameras"] = [(key, x.size) for key, x in cameras.items()]
        for key in (key for key in ours if ours[key] != theirs[key]):
            raise InputError(f"its {key} is {theirs[key]}, and this recipe's is {ours[key]}; they must be the same")
        return backend

    def _weaknesses(self) -> Weaknesses:
        stated = {"task": "pick", "task_options": self.recipe.task_options, "policy": self.recipe.start}
        subject = PolicyUnderTest.of(Runner.load(Scenario.build(stated)))
        found = [Findings(Path(each)) for each in self.recipe.against]
        return Weaknesses.of(found, subject, self.recipe.reach, SEEN_CHANNELS)

    def _backend(self) -> dict[str, Any]:
        shared = self.recipe.model_dump(include=_SHARED)
        return shared | {"on_hand": [name for name, camera in self.recipe.cameras.items() if camera.on_hand]}

    def _bind_augmentations(self, weaknesses: list[Json]) -> list[ImageShift]:
        """A weakness of the images is among them, and not recorded, so that each use of a picture draws it anew."""
        modes = {mode: kind for mode, kind in SHIFTS["image"].items() if issubclass(kind, ImageShift)}
        setup = Setup(Interface({"camera": camera_signal(8, 8)}, {}, 1, 1, 1), frozenset(["camera"]), list)
        shifts = []
        for typed, severity in [*self.recipe.augment.items(), *((x["mode"], x["severity"]) for x in weaknesses)]:
            with within("augment", typed):
                shifts.append(modes[choose("image shift", typed, modes)]())
                shifts[-1].bind(ShiftSpec.build({"channel": "image", "mode": typed, "severity": severity}), setup)
        return shifts

    def _augment(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        for shift in self._augmentations:
            if random.random() < self.recipe.augment_chance:
                image = shift.alter(image, random.uniform(shift.strength.low, shift.strength.high), random)
        return image

    @functools.cached_property
    def _sources(self) -> dict[str, Any]:
        """What the recipe names by a path, by its content."""
        recipe = self.recipe
        found: dict[str, Any] = {
            "start": recipe.start and provenance.fingerprint(describe_policy(recipe.start).files())
        }
        for key in ("vision", "language"):
            name = getattr(recipe, key)
            found[key] = provenance.fingerprint(hub.local_files(name, weights=True)) if Path(name).is_dir() else name
        if self._recorder:
            return found | {"model": provenance.fingerprint(provenance.files_of(self._recorder.runner.plan)["model"])}
        digest = hashlib.sha256()
        for own in self._demonstrations:
            digest.update(own.instruction.encode())
            for x in itertools.chain([own.joints, own.width, own.targets, own.gripper], *own.pictures.values()):
                digest.update(x.tobytes())
        return found | {"demonstrations": digest.hexdigest()}

    def definition(self) -> dict[str, Any]:
        located = {
            "seed": True,
            "seeds": True,
            "against": True,
            "reach": True,
            "dataset": {"path"},
            "task_options": set(FILE_OPTIONS),
        }
        stated = self.recipe.model_dump(mode="json", exclude=located)
        stated |= {"against": self._against} if self._against else {}
        return dict(stated, shifts=as_json(self.recipe.shifts), **self._sources)

    def parts(self) -> dict[str, Any]:
        return {"fitting": self._state}

    def _prepare(self) -> None:
        from robustrl_ros.training.imitation.vla_fitting import VlaFitting

        recipe, recorder = self.recipe, self._recorder
        if self._against:
            self.report(f"hardening against {', '.join(self._against)}")
        demonstrations = recorder.record(recipe.episodes, self.seed, self.report) if recorder else self._demonstrations
        examples = examples_of(demonstrations, recipe.rate, recipe.horizon)
        on_hand = [camera.on_hand for camera in recipe.cameras.values()]
        self.fitting: VlaFitting = VlaFitting(
            self._encoders, examples, on_hand, recipe.symmetry, self.seed, self._augment
        )
        self.report(
            f"learning from {len(examples.sentences)} episodes, with pictures at {len(examples.pictured)} steps"
        )
        if self._start:
            self.fitting.load(self._start.head, self._start.adapter)

    def start(self, out: Path) -> None:
        self._prepare()

    def resume(self) -> None:
        self._prepare()
        self.fitting.load_state_dict(self._state.loaded)

    def advance(self, due: int, random: np.random.Generator) -> None:
        progress, fitting, end = self.progress, self.fitting, 0
        for stage, updates in self._stages.items():
            end += updates
            while progress["steps"] < min(due, end):
                if progress["steps"] == end - updates:
                    fitting.begin(stage, updates, self.recipe.rank)
                descent = fitting.descent
                assert descent
                descent.update()
                progress["steps"] += 1
                if not descent.left or self.line_is_due:
                    self.report_progress(f"the error of the {stage} is {descent.error:.4f}")
                if not descent.left and stage == "locators":
                    self._keep(self.out / BEFORE_LORA, "before LoRA")

    def diverged(self) -> bool:
        return not all(x.isfinite().all() for x in self.fitting.head.parameters())

    def save(self, out: Path) -> None:
        """Until the end, the only card that runs is in `before_lora`."""
        if self.done:
            self._keep(out, "after LoRA")

    def _keep(self, folder: Path, stage: str) -> None:
        self._write_card(folder, self.fitting.save(folder))
        median, worse = (1e3 * error for error in self.fitting.errors())
        self.report(f"{stage}, it places held-out grasps to {median:.1f} mm, and 9 in 10 to {worse:.1f} mm")

    def _write_card(self, folder: Path, files: dict[str, Any]) -> None:
        recipe = self.recipe
        card = {
            "description": recipe.description,
            "credit": f"Fine-tuned from {recipe.vision} and {recipe.language}, which are loaded by name.",
            "training_seed": self.seed,
            "robot": default_arm().reference,
            "rate": recipe.rate,
            "backend": {"name": "compact", **self._backend(), **files},
            "images": {name: {"camera": name, "size": list(camera.size)} for name, camera in recipe.cameras.items()},
            "state": {"state": compact.STATE},
            "action": compact.ACTION,
            "chunks": {"steps": max(recipe.horizon // 2, 1), "mode": "async"},
        }
        write_card(card, folder)
