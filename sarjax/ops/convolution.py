"""Convolution of (N, H, W, C), padded by (size − 1) // 2 on each side.

XLA's own is slow on a CPU, above all for depthwise kernels and gradients. On a GPU it is slow to compile,
and slow for several networks at once. So each window's pixels are gathered and the rest is a product,
except for large batches of large maps on a GPU.
"""

from functools import cache, partial, reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sarjax.ops import winograd
from sarjax.ops.products import in_current_precision, matmul

_WINOGRAD_PIXELS = 512  # in a batch; below this, transforming the kernel costs more than it saves
_GPU_GATHERED = 2**23  # numbers in a batch's windows; with more, cuDNN is faster
_SLICED_TAPS = 9  # a window of no more, on a map of no fewer, is cut out faster than it is gathered


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    """Apply a (kh, kw, in, out) kernel, or a depthwise one of (kh, kw, C)."""
    centred = all(side % 2 for side in kernel.shape[:2])
    if not centred or not x.size:
        return plain_convolve(x, kernel, stride)
    if jax.default_backend() == "cpu":
        return fast_convolve(x, kernel, stride)
    small = kernel.ndim == 3 or x.size * kernel.shape[0] * kernel.shape[1] <= _GPU_GATHERED
    return (_gathered if small else plain_convolve)(x, kernel, stride)


def _padding(size: tuple[int, ...]) -> list[tuple[int, int]]:
    return [((k - 1) // 2,) * 2 for k in size]


def plain_convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    x, kernel = in_current_precision(x, kernel)
    kernel, groups = (kernel[:, :, None], x.shape[3]) if kernel.ndim == 3 else (kernel, 1)
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), _padding(kernel.shape[:2]), None, None, layout, groups
    ).astype(jnp.float32)


def fast_convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    count, height, width, _ = x.shape
    large = count * height * width >= _WINOGRAD_PIXELS
    if kernel.ndim == 4 and kernel.shape[:2] == (3, 3) and stride == 1 and large:
        if not (height % 4 or width % 4):
            return winograd.convolve(x, kernel)
        if height == width == 2:
            return winograd.convolve_2x2(x, kernel)
    return (_depthwise if kernel.ndim == 3 else _gathered)(x, kernel, stride)


def _gathered(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    count = len(x)
    geometry = (x.shape[1:3], kernel.shape[:2], stride)
    windows = _windows(*geometry)
    kernel = kernel[windows.live]
    patches = _gather(x, geometry)
    if kernel.ndim == 3:
        y = (patches * kernel.reshape(1, 1, -1, kernel.shape[2])).sum(2)
    else:
        y = matmul(patches.reshape(count * len(windows.sources), -1), kernel.reshape(-1, kernel.shape[3]))
    return y.reshape(count, *windows.shape, -1)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _depthwise(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """A sum of shifted maps predicts several times faster than `_gathered`, which is faster to train."""
    maps = _under_taps(x, (x.shape[1:3], kernel.shape[:2], stride))
    return reduce(jnp.add, (pixels * kernel[tap].reshape(1, 1, 1, -1) for tap, pixels in maps.items()))


_depthwise.defvjp(
    lambda x, kernel, stride: jax.vjp(partial(_gathered, stride=stride), x, kernel),
    lambda _, pull_back, grad: pull_back(grad),
)


Geometry = tuple[tuple[int, ...], tuple[int, ...], int]  # the map's shape, the window's, and the stride


class _Windows(NamedTuple):
    shape: tuple[int, ...]  # of the output
    live: tuple[slice, ...]  # the kernel's taps that ever meet a pixel; on small maps, most see only padding
    sources: np.ndarray  # (outputs, taps): the pixel under each tap, or one past the last for padding
    readers: np.ndarray  # (pixels, most): the entries of `sources` that hold each pixel, padded likewise


@cache
def _windows(shape: tuple[int, ...], size: tuple[int, ...], stride: int) -> _Windows:
    count = shape[0] * shape[1]
    pixels = np.pad(np.arange(count).reshape(shape), _padding(size), constant_values=count)
    sources = np.lib.stride_tricks.sliding_window_view(pixels, size)[::stride, ::stride]
    live = tuple(slice(taps.min(), taps.max() + 1) for taps in np.nonzero(sources < count)[2:])
    flat = sources[:, :, *live].ravel()
    found = [np.flatnonzero(flat == pixel) for pixel in range(count)]
    most = max(map(len, found))
    readers = np.array([np.pad(row, (0, most - len(row)), constant_values=len(flat)) for row in found])
    return _Windows(sources.shape[:2], live, flat.reshape(len(sources) * sources.shape[1], -1), readers)


def _under_taps(x: jax.Array, geometry: Geometry) -> dict[tuple[int, int], jax.Array]:
    """For each live tap of the kernel, the map of the pixels that it meets."""
    (height, width), size, stride = geometry
    padded = jnp.pad(x, [(0, 0), *_padding(size), (0, 0)])
    taps = product(*(range(live.start, live.stop) for live in _windows(*geometry).live))
    return {(i, j): padded[:, i : i + height : stride, j : j + width : stride] for i, j in taps}


def _take(x: jax.Array, index: np.ndarray) -> jax.Array:
    """`x[:, index]` for (N, rows, C), where one past the last row gives zeros."""
    if np.array_equal(index.ravel(), np.arange(x.shape[1])):
        return x.reshape(len(x), *index.shape, -1)
    inside = index < x.shape[1]
    taken = x.at[:, np.where(inside, index, 0)].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return taken if inside.all() else jnp.where(inside[None, :, :, None], taken, 0)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _gather(x: jax.Array, geometry: Geometry) -> jax.Array:
    """(N, H, W, C) to (N, outputs, taps, C)."""
    windows = _windows(*geometry)
    outputs, taps = windows.sources.shape
    if not 1 < taps <= _SLICED_TAPS <= outputs:
        return _take(x.reshape(len(x), -1, x.shape[3]), windows.sources)
    return jnp.concatenate(list(_under_taps(x, geometry).values()), 3).reshape(len(x), outputs, taps, -1)


def _gather_back(geometry: Geometry, _: None, grad: jax.Array) -> tuple[jax.Array]:
    """The transpose, as another gather: XLA's scatter is far slower."""
    taken = _take(grad.reshape(len(grad), -1, grad.shape[3]), _windows(*geometry).readers)
    return (taken.sum(2).reshape(len(grad), *geometry[0], -1),)


_gather.defvjp(lambda x, geometry: (_gather(x, geometry), None), _gather_back)
