"""π0 and π0.5, through the classes in `transformers`."""

from __future__ import annotations

import inspect
import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import one_of
from robustrl_ros.policies.vla import hub
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, Planner
from robustrl_ros.policies.vla.card import TERMS, VlaCard
from robustrl_ros.policies.vla.conventions import Request

_CLASSES = {"pi0": "PI0", "pi05": "PI05"}
_STATISTICS = {"pi0": ("mean", "std"), "pi05": ("mean", "std", "q01", "q99")}


@BACKENDS.register("pi0")
class Pi0(Backend):
    """The checkpoint's own configuration says which of the two it is."""

    differentiable = True

    model: str
    adapter: str | None = None
    processor: str | None = None  # the adapter's, where its folder has one; else the model's
    norm_stats: str | None = None  # openpi's norm_stats.json, in the place of the processor's statistics
    device: str = "auto"
    dtype: Annotated[str, one_of("dtype", "auto", "float32", "bfloat16")] = "auto"
    denoising_steps: int | None = Field(None, ge=1, le=1000)

    def check(self, card: VlaCard, folder: Path) -> None:
        hub.locate_models(self, ("model", "adapter", "processor"), folder)
        if self.norm_stats:
            self.norm_stats = str(folder / Path(self.norm_stats).expanduser())
            if not Path(self.norm_stats).is_file():
                raise InputError(f"there is no {self.norm_stats}", "norm_stats")
        if not card.state:
            raise InputError("π0 reads a state; give the card's `state`")

    def files(self) -> list[Path]:
        stats = [Path(self.norm_stats)] if self.norm_stats else []
        return list(dict.fromkeys([*hub.local_files(self.model, self.adapter, self.processor), *stats]))

    def load(self, card: VlaCard) -> Planner:
        hub.need_libraries()
        return Pi0Planner(self, card)


def torch_device(typed: str) -> Any:
    import torch

    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if typed == "auto" else typed)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0][:100]
        raise InputError(f"cannot use {typed} ({reason}); choose auto or cpu", "device") from None
    return device


def _openpi_statistics(path: str, names: tuple[str, ...]) -> dict[str, Any]:
    try:
        stats = json.loads(Path(path).read_text(encoding="utf-8-sig"))["norm_stats"]
        return {f"{what}_{name}": stats[what].get(name) for what in ("state", "actions") for name in names}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not openpi's norm_stats.json ({error!r})", "norm_stats") from None


class Pi0Planner(Planner):
    _middle: np.ndarray  # of the actions
    _spread: np.ndarray

    def __init__(self, settings: Pi0, card: VlaCard) -> None:
        import torch
        import transformers

        with hub.fetching(settings.model):
            config = transformers.AutoConfig.from_pretrained(settings.model, trust_remote_code=False)
        if config.model_type not in _CLASSES:
            raise InputError(f"{settings.model} is a {config.model_type}, not a pi0 or a pi05", "model")
        vision = config.vlm_config.vision_config
        for key, image in card.images.items():
            if image.size != (vision.image_size,) * 2:
                raise InputError(f"this model reads {vision.image_size} px squares; give {key} that `size` in `images`")
        self._processor = self._load_processor(settings, config, card)
        self._device, self._steps = torch_device(settings.device), settings.denoising_steps
        usual = "bfloat16" if self._device.type == "cuda" else "float32"  # on a CPU, bfloat16 is five times slower
        dtype = getattr(torch, usual if settings.dtype == "auto" else settings.dtype)
        kind = getattr(transformers, f"{_CLASSES[config.model_type]}ForConditionalGeneration")
        model = hub.load_model(kind, settings.model, dtype=dtype)
        self._model = (hub.with_adapter(model, settings.adapter) if settings.adapter else model).to(self._device)

    def _load_processor(self, settings: Pi0, config: Any, card: VlaCard) -> Any:
        """π0's own image processor needs torchvision. The card has sized the images, so Pillow's can stand in."""
        import transformers

        tuned = settings.adapter and Path(settings.adapter, "processor_config.json").is_file()
        name = settings.processor or (settings.adapter if tuned else None) or settings.model
        kind, names = getattr(transformers, f"{_CLASSES[config.model_type]}Processor"), _STATISTICS[config.model_type]
        with hub.fetching(name):
            saved = kind.get_processor_dict(name)[0]
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        saved |= _openpi_statistics(settings.norm_stats, names) if settings.norm_stats else {}
        widths = {"state": sum(TERMS[t] for terms in card.state.values() for t in terms), "actions": card.action.width}
        kept = {key: saved[key] for key in ("max_state_dim", "chunk_size") if key in saved}
        for what, width in widths.items():
            own = {key: np.array(saved[f"{what}_{key}"]) for key in names if saved.get(f"{what}_{key}") is not None}
            pair = ("q01", "q99") if {"q01", "q99"} <= own.keys() else ("mean", "std")
            if not set(pair) <= own.keys():
                raise InputError(
                    f"{name} has no statistics to normalise its {what} by. Save them with its processor, or give "
                    "`norm_stats`, the norm_stats.json of the data that it was trained on"
                )
            first, second = (own[key] for key in pair)
            if len(first) != len(second) or len(first) < width or first[width:].any() or second[width:].any():
                raise InputError(f"the statistics of its {what} have {len(first)} values, and the card has {width}")
            kept |= {f"{what}_{key}": own[key][:width].tolist() for key in pair}
            if what == "actions":  # the inverse of the processor's `normalize`
                low, high = first[:width], second[:width]
                self._middle, self._spread = ((high + low) / 2, (high - low) / 2) if "q01" in pair else (low, high)
        vision, pixels = config.vlm_config.vision_config, saved.get("image_processor") or {}
        images = transformers.SiglipImageProcessorPil(
            do_resize=False,
            image_mean=pixels.get("image_mean", [0.5] * 3),
            image_std=pixels.get("image_std", [0.5] * 3),
        )
        images.image_seq_length = (vision.image_size // vision.patch_size) ** 2
        return kind(image_processor=images, tokenizer=tokenizer, **kept)

    def forward(self, images: dict[str, Any], request: Request) -> Any:
        import torch

        model, pixels, config = self._model, self._processor.image_processor, self._model.config
        inputs = self._processor(
            images=[list(own) for own in zip(*request.images.values(), strict=True)], text=request.prompts,
            state=np.concatenate(list(request.state.values()), axis=1), padding="longest", max_length=None,
        )  # fmt: skip
        levels = torch.stack(list(images.values()), dim=1) / 255
        scaled = (levels - torch.tensor(pixels.image_mean)) / torch.tensor(pixels.image_std)
        shape = (config.chunk_size, config.max_action_dim)
        noise = np.array([np.random.default_rng(seed).standard_normal(shape) for seed in request.seeds])
        given = {**inputs, "pixel_values": scaled.movedim(4, 2), "noise": torch.from_numpy(noise)}
        given = {k: x.to(self._device, model.dtype if x.is_floating_point() else x.dtype) for k, x in given.items()}
        sample = inspect.unwrap(type(model).sample_actions)  # without its `no_grad`
        with torch.autocast(self._device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16):
            return sample(model, **given, num_steps=self._steps)[..., : len(self._middle)].float().cpu()

    def plan(self, request: Request) -> np.ndarray:
        import torch

        with torch.no_grad():
            chunk = self.forward({key: torch.from_numpy(x) for key, x in request.images.items()}, request)
        return self._middle + self._spread * chunk.numpy()
