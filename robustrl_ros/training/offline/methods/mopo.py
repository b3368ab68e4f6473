"""Model-based offline policy optimisation (Yu et al., 2020): SAC on short rollouts of a model, whose reward is lowered
by the model's uncertainty.

Departures: the model learns when an episode ends, and its uncertainty is in spreads of the state, not in raw units.
"""

from __future__ import annotations

from pydantic import Field

from robustrl_ros.training.offline.dynamics import Ensemble, EnsembleSettings
from robustrl_ros.training.offline.methods.base import Stage
from robustrl_ros.training.offline.methods.sac import Sac
from robustrl_ros.training.offline.transitions import Batch, ModelBuffer, joined

ROUNDS_KEPT = 5
AT_ONCE = 2048  # rollouts


class Mopo(Sac):
    """MOPO."""

    class Settings(EnsembleSettings):
        penalty: float = Field(1, ge=0)
        real: float = Field(0.05, ge=0, lt=1)  # the share of a batch that is from the data
        rollouts: int = Field(50_000, ge=1, le=10**6)  # in a round
        every: int = Field(1000, ge=1)  # updates between rounds

    def build(self, critics: int = 2, actor_share: float = 1 / 3) -> None:
        super().build(critics, actor_share)
        self.model = Ensemble(self.data, self.options, self.gamma)
        self.imagined = ModelBuffer(ROUNDS_KEPT * self.options.rollouts * self.options.horizon, self.data)

    def stages(self) -> list[Stage]:
        return [Stage("fitting the model", self.options.model_steps, self.model.fit), *super().stages()]

    def imagine(self) -> None:
        for start in range(0, self.options.rollouts, AT_ONCE):
            count = min(AT_ONCE, self.options.rollouts - start)
            for batch, _, uncertainty in self.model.rollout(count, lambda state: self.actor.sample(state)[0]):
                self.imagined.add(batch._replace(reward=batch.reward - self.options.penalty * uncertainty))

    def sample(self, step: int) -> Batch:
        if step % self.options.every == 0:
            self.imagine()
        real = round(self.options.real * self.batch_size)
        return joined(self.data.sample(real), self.imagined.sample(self.batch_size - real))
