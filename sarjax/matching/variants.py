"""Exemplars as they would look at another depression, or with a part hidden, for chips that match poorly.

A variant is kept as a short code and a recipe. Its template is made only when it is a candidate.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sarjax.matching import gallery
from sarjax.matching.config import MatchConfig
from sarjax.matching.exemplars import Exemplars
from sarjax.matching.gallery import CENTRED_SIDE, CODE_LENGTH, MARGIN
from sarjax.matching.registration import LEVEL_BLUR, WINDOW, smooth
from sarjax.ops.compiling import jit
from sarjax.state import Arrays, check_shapes
from sarjax.training.inference import in_batches

DIRECTIONS = 8  # that a part may be hidden from
FAMILY = 4  # variants: an exemplar at each scale, or its mirror image, or hidden from half the directions
GROUND = 0.3  # the level of bare ground in a centred image
BASIS_SAMPLE = 1024  # images that the codes' principal directions come from
BATCH_SIZE = 16


class Recipe(NamedTuple):
    """Each field has a value for each variant. Distances are in pixels, from the middle of an image."""

    row_scale: Any  # of the object, and negative to mirror it
    column_scale: Any
    heading: Any  # in radians, of the side that is hidden
    edge: Any  # how far along that heading the hidden part begins
    row: Any  # the middle of what is left
    column: Any


@dataclass(frozen=True, eq=False)
class Variants:
    """Each exemplar has some families of variants, of which only the likeliest member is tried on a chip."""

    exemplars: Exemplars
    rows: np.ndarray  # (families,): each one's exemplar
    recipes: np.ndarray  # (families, FAMILY, the fields of `Recipe`)
    basis: np.ndarray
    codes: np.ndarray  # (families, FAMILY, CODE_LENGTH)

    @classmethod
    def of(cls, exemplars: Exemplars, images: np.ndarray, range_axis: int) -> "Variants":
        """`images` are those of the pool that the exemplars were just made of."""
        config = exemplars.gallery.config
        own = np.unique(exemplars.sources, return_index=True)[1][: config.reach]  # less their mirror images
        images = images[exemplars.sources[own]]
        recipes = np.concatenate([_rescaled(len(own), range_axis, config), _partly_hidden(images, config)], 1)
        sample = in_batches(partial(_coarse_sample, config), images[:BASIS_SAMPLE])[:, 0]
        basis = np.linalg.eigh(sample.T @ sample)[1][:, -CODE_LENGTH:]
        codes = in_batches(partial(_codes, config, basis), images, recipes, size=BATCH_SIZE)
        return cls(
            exemplars,
            rows=np.repeat(own, recipes.shape[1] // FAMILY).astype(np.int32),
            recipes=recipes.reshape(-1, FAMILY, len(Recipe._fields)).astype(np.float16),
            basis=basis,
            codes=codes.reshape(-1, FAMILY, CODE_LENGTH).astype(np.float16),
        )

    def by_class(self, images: np.ndarray) -> np.ndarray:
        """(N, classes): scores of centred images, from the variants whose codes are most like theirs."""
        config = self.exemplars.gallery.config
        count = min(config.variant_candidates, len(self.rows))
        handicaps = config.code_background * self.exemplars.background[self.rows]

        def best(batch: np.ndarray) -> tuple[Any, ...]:
            likeness = np.asarray(_likeness(config, self.basis, self._codes_on_device, batch))
            families = np.argpartition(handicaps[None] - likeness.max(1), count - 1, axis=1)[:, :count]
            members = np.take_along_axis(likeness, families[:, None], 2).argmax(1)
            rows = self.rows[families]
            recipes = self.recipes[families, members].astype(np.float32)
            return rows, recipes, _correlate(config, self.exemplars.on_device.templates, batch, rows, recipes)

        matched, recipes, correlation = in_batches(best, images, size=BATCH_SIZE)
        recipe = Recipe(*np.moveaxis(recipes, -1, 0))
        scores = correlation - config.variant_background * self.exemplars.background[matched]
        scale = recipe.row_scale * recipe.column_scale
        scores -= config.scale_cost * abs(np.log(abs(scale))) + config.mirror_cost * (scale < 0)
        scores -= config.hidden_cost * (recipe.edge < CENTRED_SIDE)

        # A class with few candidates is made up with middling ones.
        own = self.exemplars.labels[matched][:, None] == np.arange(self.exemplars.classes)[None, :, None]
        of_classes = np.where(own, scores[:, None], np.median(scores, axis=1)[:, None, None])
        return np.sort(of_classes)[..., -config.best_variants :].mean(2)

    @cached_property
    def _codes_on_device(self) -> jax.Array:
        return jax.device_put(self.codes.T.reshape(CODE_LENGTH, -1).astype(np.float32))

    def arrays(self) -> Arrays:
        return {"rows": self.rows, "recipes": self.recipes, "basis": self.basis, "codes": self.codes}

    @classmethod
    def restore(cls, exemplars: Exemplars, arrays: Arrays) -> "Variants":
        count = len(arrays["rows"])
        check_shapes(arrays, recipes=(count, FAMILY, len(Recipe._fields)), codes=(count, FAMILY, CODE_LENGTH))
        return cls(exemplars, **arrays)


def _rescaled(count: int, range_axis: int, config: MatchConfig) -> np.ndarray:
    """(count, variants, fields): each whole object at each scale along range, and its mirror image."""
    scales = [(along, across)[:: 1 - 2 * range_axis] for across in (1, -1) for along in config.range_scales]
    recipes = [Recipe(row, column, heading=0, edge=CENTRED_SIDE, row=0, column=0) for row, column in scales]
    return np.tile(np.array(recipes, np.float32), (count, 1, 1))


def _partly_hidden(images: np.ndarray, config: MatchConfig) -> np.ndarray:
    """(N, DIRECTIONS, fields): each object less a share of it, centred as such a chip would be."""
    places = (np.mgrid[:CENTRED_SIDE, :CENTRED_SIDE].reshape(2, -1) - (CENTRED_SIDE - 1) / 2).astype("f")
    excess = smooth(images, LEVEL_BLUR).reshape(len(images), -1) - config.object_level
    mass = np.clip(excess, 0, config.object_cap) + 1e-6
    ones = np.ones(len(images))
    recipes = []
    for heading in np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS:
        depth = np.cos(heading) * places[0] + np.sin(heading) * places[1]
        order = np.argsort(depth)
        area = np.cumsum(excess[:, order] > 0, axis=1, dtype=np.int16)
        edge = depth[order][(area < (1 - config.hidden_share) * area[:, -1:]).sum(1)]
        left = mass * (depth[None] <= edge[:, None])
        middle = np.round(left @ places.T / left.sum(1, keepdims=True))
        recipes.append(np.column_stack(Recipe(ones, ones, heading * ones, edge, *middle.T)))
    return np.stack(recipes, 1).astype(np.float32)


def _varied(image: jax.Array, ground: Any, fields: jax.Array) -> jax.Array:
    """One square image under one recipe."""
    recipe = Recipe(*fields)
    places = np.arange(len(image), dtype=np.float32) - (len(image) - 1) / 2
    depth = jnp.cos(recipe.heading) * places[:, None] + jnp.sin(recipe.heading) * places[None]
    above = jnp.where(depth > recipe.edge, jnp.minimum(image - ground, 0), image - ground)

    def resampling(scale: jax.Array, middle: jax.Array) -> jax.Array:
        return jnp.maximum(1 - abs((places / scale + middle)[:, None] - places[None]), 0)

    rows = resampling(recipe.row_scale, recipe.row)
    columns = resampling(recipe.column_scale, recipe.column)
    return rows @ above @ columns.T + ground


def _coarse(config: MatchConfig, images: jax.Array, shift: int = 0) -> jax.Array:
    """With no shadows, whose length the depression sets."""
    return gallery.coarse(config, jnp.maximum(images, GROUND), shift=shift)


_coarse_sample = jit(_coarse, static_argnums=0)


@partial(jit, static_argnums=0)
def _codes(config: MatchConfig, basis: jax.Array, images: jax.Array, recipes: jax.Array) -> jax.Array:
    varied = jax.vmap(jax.vmap(_varied, (None, None, 0)), (0, None, 0))(images, GROUND, recipes)
    coarse = _coarse(config, varied.reshape(-1, CENTRED_SIDE, CENTRED_SIDE))
    return gallery.unit(coarse @ basis).reshape(len(images), -1, CODE_LENGTH)


@partial(jit, static_argnums=0)
def _likeness(config: MatchConfig, basis: jax.Array, codes: jax.Array, images: jax.Array) -> jax.Array:
    """(N, FAMILY, families), at the best shift."""
    queries = gallery.unit(_coarse(config, images, shift=1) @ basis)
    products = queries.swapaxes(0, 1).reshape(-1, CODE_LENGTH) @ codes
    return products.reshape(queries.shape[1], len(images), FAMILY, -1).max(0)


@partial(jit, static_argnums=0)
def _correlate(
    config: MatchConfig, templates: jax.Array, images: jax.Array, rows: jax.Array, recipes: jax.Array
) -> jax.Array:
    """(N, candidates): the normalised correlation with each variant, at the best shift."""

    def normalised(pixels: jax.Array) -> jax.Array:
        return gallery.unit(pixels - pixels.mean(1, keepdims=True))

    def one(query: tuple[jax.Array, ...]) -> jax.Array:
        image, rows, recipes = query
        squares = templates[rows].reshape(-1, WINDOW, WINDOW)
        ground = squares[:, :, :: WINDOW - 1].mean((1, 2))
        varied = jax.vmap(_varied)(squares, ground, recipes).reshape(len(rows), -1)
        inside = slice(MARGIN - config.variant_shift, CENTRED_SIDE - MARGIN + config.variant_shift)
        views = gallery.shifted(gallery.detail(config, image)[None, inside, inside], config.variant_shift)
        return (normalised(views) @ normalised(varied).T).max(0)

    return gallery.each(one, (images, rows, recipes))
