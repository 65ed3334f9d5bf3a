"""What a pool holds, judged with no labels: ground, objects, or vehicles for `chain`."""

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.links import links_of
from sarjax.matching.registration import smooth
from sarjax.matching.spreading import turn_consistency
from sarjax.matching.upright import upright
from sarjax.methods.auto.config import AutoConfig
from sarjax.pool import Pool

SAMPLE = 512  # chips
BLUR = 2  # pixels


def _levels(pool: Pool) -> np.ndarray:
    """Smoothed logarithms of some chips of the paper's view, over each one's median."""
    amplitude = np.square(pool.pixels[:SAMPLE])
    amplitude /= np.maximum(amplitude.max((1, 2), keepdims=True), 1e-30)
    ground = np.maximum(np.median(amplitude, axis=(1, 2), keepdims=True), 1e-4)
    return smooth(np.log(amplitude / ground + 0.5), BLUR)


def has_objects(pool: Pool, config: AutoConfig) -> bool:
    """Whether chips are alike in where they are bright, beyond what so few would be by chance."""
    levels = _levels(pool)
    levels -= levels.mean((1, 2), keepdims=True)
    levels /= levels.std((1, 2), keepdims=True) + 1e-6
    return bool(levels.mean(0).var() > config.object_contrast + 1 / len(levels))


def suits_chain(pool: Pool, config: AutoConfig, matching: MatchConfig) -> str:
    """What makes a pool in the paper's view one for `chain`, or ""."""
    return pool.remembered((config, matching), lambda: _suits_chain(pool, config, matching))


def _suits_chain(pool: Pool, config: AutoConfig, matching: MatchConfig) -> str:
    if not has_objects(pool, config):
        return ""
    pool, _, shadows = upright(pool, matching)
    consistency = turn_consistency(links_of(pool, matching), matching)
    if consistency > (matching.chained_share if shadows else config.clear_chains):
        return "aspect chains"
    return "a few objects with shadows" if shadows and len(pool) < config.thin_pool else ""
