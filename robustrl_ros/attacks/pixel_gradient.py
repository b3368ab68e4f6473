"""The gradient of a VLA's chunk in its cameras' pixels, through its card's resizing and the image defenses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.pictures import placement
from robustrl_ros.defenses.images import ImageDefense
from robustrl_ros.policies.vla.card import ImageInput
from robustrl_ros.policies.vla.chunks import ChunkedPolicy
from robustrl_ros.policies.vla.conventions import Request


def _fitted(images: torch.Tensor, wanted: ImageInput) -> torch.Tensor:
    images = images.flip([axis for axis, flipped in ((1, wanted.flip), (2, wanted.mirror)) if flipped])
    if (size := (images.shape[2], images.shape[1])) == wanted.size:
        return images
    (x0, y0, x1, y1), (left, top, right, bottom) = placement(size, wanted.size, wanted.fit)
    part = images[:, y0:y1, x0:x1].movedim(3, 1)
    part = torch.nn.functional.interpolate(part, (bottom - top, right - left), mode="bilinear", antialias=True)
    return torch.nn.functional.pad(part, (left, wanted.size[0] - right, top, wanted.size[1] - bottom)).movedim(1, 3)


class PixelGradient:
    """The network gets exactly the levels that it would be sent. Rounding and defenses count as the identity on the
    way back (Athalye, Carlini and Wagner, 2018)."""

    def __init__(self, policy: ChunkedPolicy, defenses: Sequence[ImageDefense]) -> None:
        self.policy, self._defenses = policy, defenses

    def _request(self, signals: Signals, seed: int) -> Request:
        for defense in self._defenses:
            signals = {name: defense.defend(name, x) for name, x in signals.items()}
        return self.policy.conventions.request(signals, [seed])

    def towards_error(self, signals: Signals, seed: int) -> Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]:
        """For one episode: from attacked images, the gradient of the chunk's squared distance from the clean one."""
        planner, request = self.policy.planner, self._request(signals, seed)
        with torch.no_grad():
            clean = planner.forward({key: torch.from_numpy(x) for key, x in request.images.items()}, request)

        def slope(images: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            leaves = {name: torch.tensor(x, dtype=torch.float32, requires_grad=True) for name, x in images.items()}
            request = self._request({**signals, **{n: np.rint(x).astype(np.uint8) for n, x in images.items()}}, seed)
            shown = {key: torch.from_numpy(x).float() for key, x in request.images.items()}
            for key, wanted in self.policy.card.images.items():
                if wanted.camera in leaves:
                    smooth = _fitted(leaves[wanted.camera], wanted)
                    shown[key] = shown[key] + (smooth - smooth.detach())
            (planner.forward(shown, request) - clean).square().sum().backward()
            return {name: leaf.grad.nan_to_num().numpy() for name, leaf in leaves.items()}

        return slope
