"""A control period of many episodes in one call to `mujoco.batch`, bit for bit as `Motors.drive` would give it.

Each episode keeps its own model and data. Its state goes to the batch and comes back, with the motors' torques. All
else that MuJoCo derives in a step, such as poses and contacts, is left as it was.
"""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robustrl_ros.core.cores import usable_cores
from robustrl_ros.simulators.motors import Motors

FEWEST_EPISODES = 6  # below which a call costs more than it saves
EPISODES_A_THREAD = 3  # at least. Fewer are done before another thread has woken

_WHOLE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
_MOTION = int(mujoco.mjtState.mjSTATE_QPOS) | int(mujoco.mjtState.mjSTATE_QVEL)
_MOCAP = int(mujoco.mjtState.mjSTATE_MOCAP_POS)


class BatchStepper:
    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._batches: dict[int, tuple[Batch, list[np.ndarray]]] = {}  # by threads; each with the rows of its state

    def drive(self, episodes: Sequence[Motors], targets: np.ndarray) -> np.ndarray | None:
        """From targets of shape (episodes, physics steps, joints), a snapshot after each physics step.

        If MuJoCo complains, no episode has moved and the answer is None. `Motors.drive` will then say what is wrong.
        """
        count, steps, _ = targets.shape
        batch, states = self._batch(count)
        shared: dict[bytes | int, mujoco.MjModel] = {}  # one copy of equal models stays in the processor's cache
        models = [shared.setdefault(each.model_key, each.model) for each in episodes]
        batch.set_models(models + models[:1] * (batch.nsim - count))
        for each, state in zip(episodes, states, strict=False):
            mujoco.mj_getState(each.model, each.data, state, _WHOLE)
        try:
            records = batch.rollout(steps, targets, record=(_MOTION, "actuator_force", _MOCAP), ids=np.arange(count))
        except SimulationError:
            records = {}
        if not records or batch.warning.any():
            self._batches.clear()
            return None
        for each, state, force in zip(episodes, states, records["actuator_force"][:, -1], strict=False):
            mujoco.mj_setState(each.model, each.data, state, _WHOLE)
            each.force[:] = force
        return np.concatenate(list(records.values()), axis=2)

    def _batch(self, count: int) -> tuple[Batch, list[np.ndarray]]:
        threads = max(min(usable_cores(), count // EPISODES_A_THREAD), 1)
        threads = threads if threads <= 4 else threads // 4 * 4  # each number of threads has a pool of its own
        if threads not in self._batches or self._batches[threads][0].nsim < count:
            batch = Batch(self._model, count, threads)
            self._batches[threads] = batch, list(batch.state)
        return self._batches[threads]
