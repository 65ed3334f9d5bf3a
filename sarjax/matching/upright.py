"""Turning chips so that their shadows fall upwards, as sensors and passes do not agree on that."""

from typing import NamedTuple

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.gallery import CENTRED_SIDE, Gallery, centred_images
from sarjax.matching.registration import LEVEL_BLUR, Framing, choose_power, smooth
from sarjax.pool import Pool

TURNS = 4
SAMPLE = 512  # chips that show whether a pool has shadows
RIM = 6  # pixels at the edge of a centred image, which are taken for ground
GROUND_LEVEL = 0.45  # of a centred image; what is brighter says nothing of a shadow
CELL = 4  # pixels, of a coarse layout
NEIGHBOURS = 4  # that a chip's turn is settled with,
ROUNDS = 100  # in so many rounds,
OWN_SAY = 0.03  # in each of which its own shadow has this share of the say
PASSES = 4  # each of which learns from the last how common each turn is,
RAREST = 0.01  # down to this share


class Upright(NamedTuple):
    pool: Pool  # with its shadows falling upwards
    turns: np.ndarray  # for each chip, the quarter turns anticlockwise that made it so
    shadows: bool  # if it has none, no chip was turned


def upright(pool: Pool, config: MatchConfig) -> Upright:
    """Of a pool in the paper's view. It is found once."""
    found = pool.learnt("turns", config, lambda: find_turns(pool.pixels, config))
    return Upright(turned_pool(pool, found["turns"]), **found)


def turned_pool(pool: Pool, turns: np.ndarray) -> Pool:
    if not turns.any():
        return pool
    return pool.remembered(
        turns.tobytes(), lambda: Pool(turned(pool.pixels, turns), pool.cache, ordered=True)
    )


def turned(images: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Each of (N, H, H) images, by its own number of quarter turns. From `TURNS` on, it is then mirrored."""
    images = images.copy()
    for turn in range(1, TURNS):
        images[turns % TURNS == turn] = np.rot90(images[turns % TURNS == turn], turn, (1, 2))
    images[turns >= TURNS] = images[turns >= TURNS, :, ::-1]
    return images


def find_turns(chips: np.ndarray, config: MatchConfig) -> dict[str, np.ndarray | bool]:
    """One chip's shadow may not show, so chips that look alike settle their turns together."""
    images = centred_images(chips, Framing(choose_power(chips, config), config=config))
    own = _shadow_votes(images)
    if not _has_shadows(turned(images[:SAMPLE], own[:SAMPLE].argmax(1)), config):
        return {"turns": np.zeros(len(images), int), "shadows": False}
    neighbours, apart = _alike_at_any_turn(images, config)
    layouts = _layouts(images)
    turns = _settled(own, neighbours, apart)
    for _ in range(PASSES):  # where a whole class shows no shadow, the rest show what else marks the top
        usual = np.log(np.bincount(turns, minlength=TURNS) / len(turns) + RAREST)
        turns = _settled(_learnt_votes(layouts, turns) + usual, neighbours, apart)

    # Most pools lie all one way, and then each chip's closest view is at its own turn.
    disputed = ((turns + apart[:, 0]) % TURNS != turns[neighbours[:, 0]]).sum()
    if 2 * disputed + config.smallest_object >= np.count_nonzero(apart[:, 0]):
        turns[:] = own.sum(0).argmax()
    return {"turns": turns, "shadows": True}


def new_turns(gallery: Gallery, images: np.ndarray, usual: int) -> np.ndarray:
    """The turn at which each centred image is most like the upright gallery. A close call goes to `usual`."""
    scores = gallery.closest_at_each_turn(images)
    scores[:, usual] += gallery.config.usual_turn_lead
    return scores.argmax(1)


def _settled(own: np.ndarray, neighbours: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Each chip's turn, once its own votes have spread among its neighbours."""
    votes = own
    for _ in range(ROUNDS):
        theirs = votes[neighbours[..., None], (np.arange(TURNS) + apart[..., None]) % TURNS]
        votes = OWN_SAY * own + (1 - OWN_SAY) * theirs.mean(1)
    return votes.argmax(1)


def _shadow_votes(images: np.ndarray) -> np.ndarray:
    """(N, TURNS): how much darker than the other sides the one is that each turn brings to the top."""
    rows, columns = np.mgrid[:CENTRED_SIDE, :CENTRED_SIDE] - (CENTRED_SIDE - 1) / 2
    behind = np.exp(-0.5 * (np.square((rows + 18) / 7) + np.square(columns / 6)))  # a vehicle, in pixels
    sides = np.stack([np.rot90(behind, -turn).ravel() for turn in range(TURNS)], 1).astype(np.float32)
    darkness = -np.minimum(smooth(images, LEVEL_BLUR), GROUND_LEVEL).reshape(len(images), -1) @ sides
    return _standardised(darkness, 1)


def _layouts(images: np.ndarray) -> np.ndarray:
    """(N, TURNS, features): where each image is dark and where it is bright, coarsely, at each turn."""
    levels = smooth(images, LEVEL_BLUR)
    parts = np.stack([np.minimum(levels, GROUND_LEVEL), np.maximum(levels, GROUND_LEVEL)], 1)
    cells = CENTRED_SIDE // CELL
    coarse = _standardised(parts.reshape(-1, 2, cells, CELL, cells, CELL).mean((3, 5)), (2, 3))
    return np.stack([np.rot90(coarse, turn, (2, 3)).reshape(len(images), -1) for turn in range(TURNS)], 1)


def _learnt_votes(layouts: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """(N, TURNS): by the linear discriminant that tells the layouts at these turns from the others."""
    chosen = layouts[np.arange(len(turns)), turns]
    covariance = np.cov(layouts.reshape(-1, layouts.shape[2]).T)
    shrunk = covariance + (np.diag(covariance).mean() + 1e-6) * np.eye(len(covariance))
    return _standardised(layouts @ np.linalg.solve(shrunk, chosen.mean(0) - layouts.mean((0, 1))), 1)


def _standardised(values: np.ndarray, axes: int | tuple[int, ...]) -> np.ndarray:
    return (values - values.mean(axes, keepdims=True)) / (values.std(axes, keepdims=True) + 1e-6)


def _has_shadows(images: np.ndarray, config: MatchConfig) -> bool:
    """Whether most chips are dark in one place, as vehicles' are when they are seen from an aircraft."""
    levels = smooth(images, sigma=2)
    rim = np.pad(np.zeros((CENTRED_SIDE - 2 * RIM,) * 2, bool), RIM, constant_values=True)
    levels -= np.median(levels[:, rim], axis=1)[:, None, None]
    deviation = 1.48 * np.median(abs(levels[:, rim]))  # robustly, from the median deviation
    return bool(smooth(np.median(levels, axis=0), sigma=2).min() < -config.shadow_depth * deviation - 1e-3)


def _alike_at_any_turn(images: np.ndarray, config: MatchConfig) -> tuple[np.ndarray, np.ndarray]:
    """Each image's (N, NEIGHBOURS) most alike others, and the turn at which each of those is so."""
    count = len(images)
    gallery = Gallery.of(np.concatenate([np.rot90(images, turn, (1, 2)) for turn in range(TURNS)]), config)
    rows, _ = gallery.shortlist(images, NEIGHBOURS + TURNS, turns=(0,))
    others_first = np.argsort(rows % count == np.arange(count)[:, None], axis=1, kind="stable")
    apart, neighbours = np.divmod(np.take_along_axis(rows, others_first[:, :NEIGHBOURS], 1), count)
    return neighbours, apart
