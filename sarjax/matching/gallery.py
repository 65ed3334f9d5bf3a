"""Finding the chips most like a chip: a shortlist from short codes, then registered correlation."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sarjax.matching.config import MatchConfig
from sarjax.matching.registration import WINDOW, Framing, centred, smooth
from sarjax.ops.compiling import jit
from sarjax.training.inference import in_batches

SHIFT = 2  # pixels searched each way, after centring
MARGIN = 4  # room to shift and turn
CENTRED_SIDE = WINDOW + 2 * MARGIN  # of a centred image
CODE_LENGTH = 64
BLOCK = 64  # the most chips that share one list of codes to be compared with


def centred_images(chips: np.ndarray, framing: Framing) -> np.ndarray:
    """(N, CENTRED_SIDE, CENTRED_SIDE): what the rest of this module takes."""
    return in_batches(partial(_centred_images, framing), chips)


@jit
def _centred_images(framing: Framing, chips: jax.Array) -> jax.Array:
    return jax.vmap(lambda chip: centred(chip, framing, CENTRED_SIDE))(chips)


@cache
def _bilinear(turns: tuple[int, ...], side: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The four pixels, and their weights, under each point of a side×side grid turned about the centre."""
    angle = np.radians(turns)[:, None, None]
    u, v = (np.mgrid[:side, :side] - (side - 1) / 2) * step
    points = np.stack([np.cos(angle) * u - np.sin(angle) * v, np.sin(angle) * u + np.cos(angle) * v])
    whole, part = np.divmod(np.clip(points + (CENTRED_SIDE - 1) / 2, 0, CENTRED_SIDE - 1.001), 1)
    corners = list(np.ndindex(2, 2))
    index = [(whole[0] + i) * CENTRED_SIDE + whole[1] + j for i, j in corners]
    weight = [abs(1 - i - part[0]) * abs(1 - j - part[1]) for i, j in corners]
    return np.array(index, np.int32), np.array(weight, np.float32)


def _turned(images: jax.Array, turns: tuple[int, ...], shift: int, step: int = 1) -> jax.Array:
    """(N, turns, side, side): every `step`th pixel of the window and of `shift` steps around it."""
    index, weight = _bilinear(turns, WINDOW // step + 2 * shift, step)
    # With the images last, each index fetches a row, which is ten times as fast as fetching pixels.
    pixels = lax.optimization_barrier(images.reshape(len(images), -1).T)
    corners = (
        pixels.at[i].get(mode="promise_in_bounds") * w[..., None] for i, w in zip(index, weight, strict=True)
    )
    return jnp.moveaxis(lax.optimization_barrier(reduce(jnp.add, corners)), -1, 0)


def shifted(turned: jax.Array, shift: int) -> jax.Array:
    """One image's (turns, side, side) as (shifts × turns, pixels)."""
    side = turned.shape[1] - 2 * shift
    offsets = np.array(list(np.ndindex(2 * shift + 1, 2 * shift + 1)))
    views = jax.vmap(lambda at: lax.dynamic_slice(turned, (0, *at), (len(turned), side, side)))(offsets)
    return lax.optimization_barrier(views).reshape(-1, side * side)


def each(function: Callable[[Any], jax.Array], arrays: Any) -> jax.Array:
    """Map over the first axis: in turn on a CPU, and all at once on an accelerator."""
    return lax.map(function, arrays) if jax.default_backend() == "cpu" else jax.vmap(function)(arrays)


def unit(rows: jax.Array) -> jax.Array:
    return rows * lax.rsqrt(jnp.square(rows).sum(-1, keepdims=True) + 1e-12)


def coarse(
    config: MatchConfig, images: jax.Array, turns: tuple[int, ...] = (0,), shift: int = 0
) -> jax.Array:
    """(N, views, pixels) at half the resolution, each of zero mean and unit length."""
    turned = _turned(jax.vmap(partial(smooth, sigma=config.coarse_blur))(images), turns, shift, step=2)
    views = jax.vmap(partial(shifted, shift=shift))(turned)
    return unit(views - views.mean(2, keepdims=True))


def detail(config: MatchConfig, image: jax.Array) -> jax.Array:
    """Less speckle, and less of the outline that all objects share."""
    return smooth(image, config.speckle_blur) - config.outline_share * smooth(image, config.outline_blur)


@partial(jit, static_argnums=0)
def _describe(config: MatchConfig, images: jax.Array) -> tuple[jax.Array, jax.Array]:
    fine = jax.vmap(partial(detail, config))(images)[:, MARGIN:-MARGIN, MARGIN:-MARGIN].reshape(
        len(images), -1
    )
    return coarse(config, images)[:, 0], unit(fine - fine.mean(1, keepdims=True))


@partial(jit, static_argnums=(0, 1))
def _query_codes(
    config: MatchConfig, turns: tuple[int, ...], basis: jax.Array, images: jax.Array
) -> jax.Array:
    return unit(coarse(config, images, turns, 1) @ basis)


@partial(jit, static_argnums=0)
def _closest_at_each_turn(
    config: MatchConfig, basis: jax.Array, codes: jax.Array, images: jax.Array
) -> jax.Array:
    square = basis.reshape(WINDOW // 2, WINDOW // 2, -1)  # to turn the basis back is to turn every image
    turned = [jnp.rot90(side, -turn) for side in (square, square[:, ::-1]) for turn in range(4)]
    bases = jnp.concatenate(turned, 2).reshape(len(basis), -1)
    queries = unit((coarse(config, images, shift=1) @ bases).reshape(-1, CODE_LENGTH))
    return (queries @ codes.T).max(1).reshape(len(images), -1, len(turned)).max(1)


@partial(jit, static_argnums=(0, 1))
def _correlate(
    config: MatchConfig, turns: tuple[int, ...], templates: jax.Array, images: jax.Array, rows: jax.Array
) -> jax.Array:
    box = np.array([np.pad(np.ones(WINDOW, np.float32), (i, 2 * SHIFT - i)) for i in range(2 * SHIFT + 1)])

    def one(query: tuple[jax.Array, jax.Array]) -> jax.Array:
        return shifted(query[0], SHIFT) @ lax.optimization_barrier(templates[query[1]].T)

    def chunk(queries: tuple[jax.Array, jax.Array]) -> jax.Array:
        turned = _turned(jax.vmap(partial(detail, config))(queries[0]), turns, SHIFT)
        total, squares = (jnp.einsum("ir,ntrc,jc->nijt", box, x, box) for x in (turned, turned**2))
        scale = lax.rsqrt(jnp.maximum(squares - total**2 / WINDOW**2, 1e-3)).reshape(len(turned), -1, 1)
        scores = each(one, (turned, queries[1])) * scale
        return scores.reshape(len(turned), len(box) ** 2, len(turns), -1).max(1)

    # Eight images at a time stay in a CPU's cache, and its products are fastest in widths of 16.
    size = math.gcd(len(images), 8)
    padded = jnp.pad(rows, ((0, 0), (0, -rows.shape[1] % 16)))
    scores = each(chunk, tuple(x.reshape(-1, size, *x.shape[1:]) for x in (images, padded)))
    return scores.reshape(len(images), len(turns), -1).swapaxes(1, 2)[:, : rows.shape[1]]


class Gallery(NamedTuple):
    """Centred images, made ready to be searched."""

    basis: np.ndarray  # (coarse pixels, CODE_LENGTH): principal directions
    codes: np.ndarray  # (N, CODE_LENGTH), of unit length
    templates: np.ndarray  # (N, WINDOW²), of zero mean and unit length
    config: MatchConfig

    @classmethod
    def of(cls, images: np.ndarray, config: MatchConfig) -> "Gallery":
        halved, templates = in_batches(partial(_describe, config), images)
        basis = np.linalg.eigh(halved.T @ halved)[1][:, -CODE_LENGTH:]
        codes = halved @ basis
        return cls(basis, codes / (np.linalg.norm(codes, axis=1, keepdims=True) + 1e-6), templates, config)

    def shortlist(
        self, images: np.ndarray, count: int, turns: tuple[int, ...] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each image's `count` best rows by code, best first, and their scores."""
        queries = in_batches(
            partial(_query_codes, self.config, turns or self.config.code_turns, self.basis), images
        )
        plain = queries[:, queries.shape[1] // 2]
        count = min(count, len(self.codes))
        rows = np.empty((len(images), count), np.int32)
        scores = np.empty((len(images), count), np.float32)
        near = np.arange(len(self.codes))
        reach = self.config.reach
        for block in _alike(plain, np.arange(len(images))):
            if len(self.codes) > reach:
                near = np.sort(np.argpartition(self.codes @ -plain[block].mean(0), reach)[:reach])
            stacked = queries[block].swapaxes(0, 1).reshape(-1, CODE_LENGTH)
            best = (stacked @ self.codes[near].T).reshape(-1, len(block), len(near)).max(0)
            top = np.argpartition(-best, count - 1, axis=1)[:, :count]
            top = np.take_along_axis(top, np.argsort(-np.take_along_axis(best, top, 1), axis=1), 1)
            rows[block] = near[top]
            scores[block] = np.take_along_axis(best, top, 1)
        return rows, scores

    def closest_at_each_turn(self, images: np.ndarray) -> np.ndarray:
        """(N, 8): the best score by code of each image at each quarter turn, and then mirrored after each."""
        codes = self.codes[: self.config.reach]
        return in_batches(partial(_closest_at_each_turn, self.config, self.basis, codes), images)

    def correlate(self, images: np.ndarray, rows: np.ndarray, turns: tuple[int, ...]) -> np.ndarray:
        """(N, rows, turns): each image's normalised correlation with its rows, at the best shift."""
        templates = jax.device_put(self.templates).astype(jnp.float32)
        return in_batches(partial(_correlate, self.config, turns, templates), images, rows)


def _alike(codes: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Small blocks of similar codes, from halving along the direction of most spread."""
    if len(rows) <= BLOCK:
        if len(rows):
            yield rows
        return
    spread = codes[rows] - codes[rows].mean(0)
    for half in np.array_split(np.argsort(spread @ np.linalg.eigh(spread.T @ spread)[1][:, -1]), 2):
        yield from _alike(codes, rows[half])
