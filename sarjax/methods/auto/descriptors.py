"""Features of (N, H, H) stretched images that need no training."""

import jax
import jax.numpy as jnp
import numpy as np

ORIENTATIONS = 6
FINEST_FREQUENCY = 2.2  # radians a pixel; each further scale has half
CYCLES = 2.2  # radians of a wavelet's wave in one deviation of its envelope
FOCUS = 0.3  # of the side: the deviation of the Gaussian that weighs the middle of an image more
THRESHOLDS = (0.3, 0.5, 0.7, 0.85)  # of the way from the ground's level to the object's peak
THRESHOLD_SHARPNESS = 30
EXTENT_SIDE = 32  # pixels that an image is brought to, to measure its object
LAYOUT_SIDE = 16
BISECTIONS = 10
LAGS = 20  # of those pixels, each way, that spacings are measured to
SPACING_FOCUS = 0.4


def _gaussian(length: int, count: int, sigma: float) -> np.ndarray:
    """The (count, length) matrix that smooths an axis, and keeps `count` evenly spaced points."""
    centres = (np.arange(count) + 0.5) * length / count - 0.5
    taps = np.exp(-0.5 * ((np.arange(length)[None] - centres[:, None]) / sigma) ** 2)
    taps /= taps.sum(1, keepdims=True)
    return np.where(taps > 1e-5, taps, 0).astype(np.float32)  # no denormals


def _reduced(images: jax.Array, side: int) -> jax.Array:
    taps = _gaussian(images.shape[1], side, images.shape[1] / side / 2)
    return jnp.einsum("ai,nij,bj->nab", taps, images, taps)


def _positions(side: int) -> np.ndarray:
    """Each pixel's (row, column) from the middle, in sides."""
    return ((np.mgrid[:side, :side] + 0.5) / side - 0.5).astype(np.float32)


def _focus(side: int, deviation: float = FOCUS) -> np.ndarray:
    weights = np.exp(-0.5 * np.square(_positions(side) / deviation).sum(0))
    return weights / weights.sum()


def wavelets(images: jax.Array) -> jax.Array:
    """(N, scales, statistics, orientations) of the magnitudes of Morlet wavelets.

    The statistics are their mean, two measures of how spiky they are, and their correlation with brightness.
    """
    scales = int(np.log2(images.shape[1])) - 1
    last = jax.lax.optimization_barrier(images.transpose(1, 2, 0))  # so that no product needs a transpose
    return jnp.stack([_wavelet_scale(last, scale) for scale in range(scales)]).transpose(3, 0, 1, 2)


def _wavelet_scale(images: jax.Array, scale: int) -> jax.Array:
    """(H, H, N) images to (statistics, orientations, N)."""
    length = len(images)
    side = max(8, length // 2 ** max(1, scale))
    frequency = FINEST_FREQUENCY / 2**scale
    envelope = _gaussian(length, side, CYCLES / frequency)
    angles = np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS
    # A round envelope makes each wavelet a product of one along the rows and one along the columns.
    phases = frequency * np.stack([np.cos(angles), np.sin(angles)])[..., None, None] * np.arange(length)
    rows, columns = (envelope * np.exp(1j * phases)).astype(np.complex64)
    leak = (rows.sum(2)[:, :, None] * columns.sum(2)[:, None])[..., None]  # their response to a constant
    level = jnp.einsum("bj,ajn->abn", envelope, jnp.einsum("ai,ijn->ajn", envelope, images))[None]

    # In real products, which are several times faster than complex ones on a CPU.
    by_rows = jnp.einsum("laki,ijn->lakjn", np.stack([rows.real, rows.imag], axis=2), images)
    mixing = np.block([[columns.real, -columns.imag], [columns.imag, columns.real]])
    both = jnp.einsum("lbj,lajn->lban", mixing, by_rows.reshape(ORIENTATIONS, side, 2 * length, -1))
    real, imaginary = jnp.split(both, 2, axis=1)
    level = level.swapaxes(1, 2)
    leak = leak.swapaxes(1, 2)
    power = jnp.square(real - level * leak.real) + jnp.square(imaginary - level * leak.imag) + 1e-9

    def mean(values: jax.Array) -> jax.Array:
        return (values * _focus(side)[None, :, :, None]).sum((1, 2))

    magnitude = jnp.sqrt(power)
    first = jnp.log(mean(magnitude))
    second = jnp.log(mean(power)) / 2
    fourth = jnp.log(mean(jnp.square(power))) / 4
    level -= mean(level)[:, None, None]
    correlation = mean(magnitude * level) / jnp.exp(second) / jnp.sqrt(mean(jnp.square(level)) + 1e-6)
    return jnp.stack([first, second - first, fourth - second, correlation])


def without_heading(oriented: jax.Array) -> jax.Array:
    """The mean and the deviation of `wavelets` over orientations."""
    return jnp.stack([oriented.mean(-1), oriented.std(-1)], axis=-1)


def _ground(levels: jax.Array) -> jax.Array:
    """Each image's median level, by bisection: XLA's sort is slow."""
    low = levels.min((1, 2), keepdims=True)
    high = levels.max((1, 2), keepdims=True)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        too_high = (levels < middle).mean((1, 2), keepdims=True) > 0.5
        low = jnp.where(too_high, low, middle)
        high = jnp.where(too_high, middle, high)
    return (low + high) / 2


def extent(images: jax.Array) -> jax.Array:
    """(N, 3, thresholds): the logarithms of the central object's area, length and width."""
    levels = _reduced(images, EXTENT_SIDE)
    quarter = EXTENT_SIDE // 4
    peak = levels[:, quarter:-quarter, quarter:-quarter].max((1, 2), keepdims=True)
    ground = _ground(levels)
    height = (levels - ground) / jnp.maximum(peak - ground, 1e-3)
    inside = jax.nn.sigmoid(
        THRESHOLD_SHARPNESS * (height[:, None] - np.array(THRESHOLDS, np.float32)[None, :, None, None])
    )

    row, column = _positions(EXTENT_SIDE)
    powers = np.stack([np.ones_like(row), row, column, row**2, column**2, row * column])
    area, *sums = jnp.einsum("ntab,kab->knt", inside, powers * _focus(EXTENT_SIDE))
    area += 1e-6
    mean_row, mean_column, row_square, column_square, product = (total / area for total in sums)
    row_variance = row_square - mean_row**2
    column_variance = column_square - mean_column**2
    both = row_variance + column_variance
    gap = jnp.hypot(row_variance - column_variance, 2 * (product - mean_row * mean_column))
    return jnp.log(jnp.stack([area, both + gap + 1e-4, jnp.maximum(both - gap, 0) + 1e-4], axis=1))


def layout(images: jax.Array) -> jax.Array:
    """Where an image is bright: a small copy, of zero mean and unit deviation."""
    return jax.nn.standardize(_reduced(images, LAYOUT_SIDE), (1, 2))


def spacings(images: jax.Array) -> jax.Array:
    """How far apart an image's bright parts lie, wherever they are: a sharpened autocorrelation."""
    levels = _reduced(images, EXTENT_SIDE)
    bright = jnp.maximum(levels - _ground(levels), 0) * _focus(EXTENT_SIDE, SPACING_FOCUS)[None]
    padded = (3 * EXTENT_SIDE // 2,) * 2
    # The spectrum's magnitude, where a plain autocorrelation has its square.
    lags = jnp.fft.irfft2(abs(jnp.fft.rfft2(bright, padded)), padded)
    near = jnp.roll(lags[:, :LAGS], LAGS - 1, axis=2)[:, :, : 2 * LAGS - 1].at[:, 0, LAGS - 1].set(0)
    return near * jax.lax.rsqrt(jnp.square(near).sum((1, 2), keepdims=True) + 1e-20)


def between_bands(images: jax.Array) -> jax.Array:
    """For (N, bands, H, H): how each band differs from the bands' mean, as polarisations' ratios do."""
    count, bands, side, _ = images.shape
    levels = _reduced(images.reshape(-1, side, side), EXTENT_SIDE).reshape(count, bands, -1)
    common = levels.mean(1, keepdims=True)
    gaps = levels - common
    brightest = jax.nn.softmax(2 * common)
    return jnp.stack([gaps.mean(2), (gaps * brightest).sum(2), jnp.log(gaps.std(2) + 1e-3)], axis=2)
