"""`auto` with chains: `chain`, on the mix of bands that shows the classes best."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from data_builder.views import PAPER_VIEW, SIDE, View, in_paper_view
from sarjax.methods.base import Encoder, Encoding
from sarjax.pool import Pool
from sarjax.state import State
from sarjax.stretch import Stretch


def mixes(pool: Pool) -> Iterator[np.ndarray]:
    """A gain for each band: first so that all grounds are equally bright, and then for each band alone."""
    bands = pool.pixels.shape[3]
    if bands == 1:
        yield np.ones(1, np.float32)
        return
    floors = Stretch.fit(pool.pixels).floor
    yield np.sqrt(floors.max() / floors)
    yield from np.eye(bands, dtype=np.float32)


def mixed(pixels: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """(N, H, H, bands) chips in the paper's view."""
    return pixels[..., 0] if pixels.shape[1:] == (SIDE, SIDE, 1) else in_paper_view(pixels * mix)


def mixed_pool(pool: Pool, mix: np.ndarray) -> Pool:
    if len(mix) == 1:
        return pool.in_paper_view
    return pool.remembered(mix.tobytes(), lambda: Pool(mixed(pool.pixels, mix), pool.cache, ordered=True))


@dataclass(eq=False)
class ChainedEncoder(Encoder):
    chain: Encoder
    mix: np.ndarray
    found: str

    def _encode(self, pixels: np.ndarray) -> Encoding:
        return self.chain.encode(mixed(pixels, self.mix))

    def pool_turns(self, pool: Pool) -> np.ndarray:
        return self.chain.pool_turns(mixed_pool(pool, self.mix))

    @property
    def takes(self) -> View:
        return PAPER_VIEW if len(self.mix) == 1 else self.method.takes

    @property
    def note(self) -> str:
        used = np.flatnonzero(self.mix)
        where = "" if len(self.mix) == 1 else " on all bands" if len(used) > 1 else f" on band {used[0] + 1}"
        return f"found {self.found}, and used chain{where}"

    def state(self) -> State:
        chain = self.chain.state()
        return State({"chain": chain.settings, "mix": self.mix.tolist(), "found": self.found}, chain.arrays)
