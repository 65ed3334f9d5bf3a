"""Look at the pool, and use what suits it."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from sarjax import backbones
from sarjax.matching.spreading import spread_over
from sarjax.matching.upright import upright
from sarjax.methods.auto.chained import ChainedEncoder, mixed_pool, mixes
from sarjax.methods.auto.config import AutoConfig
from sarjax.methods.auto.contrastive import plan_of
from sarjax.methods.auto.describer import Describer
from sarjax.methods.auto.inspection import suits_chain
from sarjax.methods.auto.ridge import RidgeEncoder
from sarjax.methods.base import READOUT, Encoder, Method, Task
from sarjax.methods.chain import Chain
from sarjax.methods.pretrained import SATELLITE_VIEW, Pretrained
from sarjax.pool import Pool
from sarjax.state import State
from sarjax.training.loop import History


class Vehicles(NamedTuple):
    """A mix of a pool's bands that suits `chain`."""

    mix: np.ndarray
    pool: Pool  # of that mix, in the paper's view
    found: str
    reliability: float  # of the labels that spread along its chains


@dataclass(frozen=True)
class Auto(Method):
    """`chain` where there are chains; otherwise it learns from the pool, then the labels. See docs/auto.md.

    Parameters
    ----------
    epochs : int
        Of whichever network it trains.
    backbone : str, optional
        A DINOv2 model to add where there are no chains: its name on the Hugging Face hub, or a folder.
    checksum : str
        Of the backbone's files. Left out, it is worked out, which downloads them if need be.
    chain : Chain
        What it uses where there are chains, but for its epochs and precision.
    tuning : AutoConfig
        The rest.
    precision : "float32" or "bfloat16"
        Of the products in training, and in a backbone.
    """

    epochs: int = 30
    backbone: str | None = None
    checksum: str = ""
    chain: Chain = field(default_factory=Chain)
    tuning: AutoConfig = field(default_factory=AutoConfig)
    precision: str = "float32"

    name = "auto"
    takes = SATELLITE_VIEW
    learns_from = "both"
    needs_labels = False
    best_head = READOUT

    def __post_init__(self) -> None:
        object.__setattr__(self, "chain", replace(self.chain, epochs=self.epochs, precision=self.precision))
        if self.backbone is not None:
            object.__setattr__(self, "backbone", str(self.backbone))
            object.__setattr__(self, "checksum", self.checksum or backbones.checksum(self.backbone))

    def _fit(self, task: Task) -> Encoder:
        vehicles = self.vehicles(task) if (task.labels >= 0).any() else None
        if vehicles is None:
            return self._fit_ridge(task)
        chain = self.chain._fit(task._replace(pool=vehicles.pool))
        chained = ChainedEncoder(
            chain,
            vehicles.mix,
            vehicles.found,
            method=self,
            history=chain.history,
            estimate=chain.estimate,
            findings=chain.findings,
        )
        if len(vehicles.mix) == 1 or vehicles.reliability >= self.tuning.trusted_chains:
            return chained
        # The class may show in another band than the vehicles do.
        return max(
            chained,
            self._fit_ridge(task),
            key=lambda encoder: encoder.estimate.accuracy if encoder.estimate else 0,
        )

    def vehicles(self, task: Task) -> Vehicles | None:
        """The mix of bands along whose chains the labels spread best, if any mix suits `chain`."""
        suited = []
        for mix in mixes(task.pool):
            pool = mixed_pool(task.pool, mix)
            if not (found := suits_chain(pool, self.tuning, self.chain.matching)):
                continue
            reliability = 1.0
            if len(mix) > 1 and (task.labels >= 0).any():
                matching = self.chain.matching
                spread = spread_over(
                    upright(pool, matching).pool, task.labels, task.groups, task.seed, matching
                )
                reliability = spread.reliability
            suited.append(Vehicles(mix, pool, found, reliability))
            if reliability >= self.tuning.trusted_chains:
                break
        return max(suited, key=lambda vehicles: vehicles.reliability, default=None)

    def describe(self, task: Task) -> tuple[Describer, np.ndarray, History]:
        """What it learns of a pool with no chains, the pool's features, and the training."""
        backbone = (
            None
            if self.backbone is None
            else Pretrained(self.backbone, checksum=self.checksum, precision=self.precision)
        )
        plan = plan_of(self.epochs, self.precision, self.tuning)
        key = (plan, self.tuning, backbone, task.seed)
        return task.pool.remembered(key, lambda: Describer.fit(task, plan, self.tuning, backbone))

    def _fit_ridge(self, task: Task) -> RidgeEncoder:
        describer, features, history = self.describe(task)
        encoder = RidgeEncoder.fit(describer, features, task, self.tuning, self)
        encoder.history = history
        return encoder

    def restore(self, state: State) -> Encoder:
        settings = state.settings
        if "chain" not in settings:
            return RidgeEncoder.restore(state, self)
        chain = self.chain.restore(State(settings["chain"], state.arrays))
        return ChainedEncoder(chain, np.array(settings["mix"], np.float32), settings["found"], method=self)

    def columns(self) -> dict[str, Any]:
        return {"backbone": self.backbone} if self.backbone else {}
