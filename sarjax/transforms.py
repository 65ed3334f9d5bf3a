"""The paper's nine pretext transforms (section 3.3.2), as pure functions of one square chip.

Smoothing and zooming are linear and separable, so each is `M @ chip @ M.T` for a small matrix M.
"""

from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np

BLUR_SIGMAS = (0.5, 1.0)
ZOOM_FACTORS = (1.2, 1.5)


def _along_both_axes(matrix: jax.Array, chip: jax.Array) -> jax.Array:
    with jax.default_matmul_precision("highest"):
        return matrix @ chip @ matrix.T


def gaussian(chip: jax.Array, sigma: float | jax.Array, size: int) -> jax.Array:
    """Smooth an (H, H) chip with a size×size Gaussian kernel, mirroring about the edge pixels."""
    radius = size // 2
    width = len(chip)
    taps = jax.nn.softmax(-0.5 * (jnp.arange(-radius, radius + 1) / sigma) ** 2)
    source = np.pad(np.eye(width, dtype=np.float32), ((radius, radius), (0, 0)), mode="reflect")
    matrix = jnp.stack([taps[i] * source[i : i + width] for i in range(size)]).sum(0)
    return _along_both_axes(matrix, chip)


def zoom(chip: jax.Array, factor: float | jax.Array) -> jax.Array:
    """Enlarge an (H, H) chip about its centre by `factor` >= 1, bilinearly, keeping its size."""
    position = jnp.arange(len(chip)) - (len(chip) - 1) / 2
    return _along_both_axes(jnp.maximum(0, 1 - abs(position[:, None] / factor - position[None, :])), chip)


def _uniform(key: jax.Array, bounds: tuple[float, float]) -> jax.Array:
    return jax.random.uniform(key, minval=bounds[0], maxval=bounds[1])


# T0 to T8, in the paper's order.
TRANSFORMS: dict[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "original": lambda chip, key: chip,
    "rotate90": lambda chip, key: jnp.rot90(chip, 1),
    "rotate180": lambda chip, key: jnp.rot90(chip, 2),
    "rotate270": lambda chip, key: jnp.rot90(chip, 3),
    "flip_horizontal": lambda chip, key: chip[:, ::-1],
    "flip_vertical": lambda chip, key: chip[::-1],
    "denoise": lambda chip, key: gaussian(chip, 0.5, 3),
    "blur": lambda chip, key: gaussian(chip, _uniform(key, BLUR_SIGMAS), 5),
    "zoom": lambda chip, key: zoom(chip, _uniform(key, ZOOM_FACTORS)),
}
TASKS = tuple(TRANSFORMS)
GROUPS = {"original": TASKS[:1], "geometric": TASKS[1:6], "signal": TASKS[6:8], "multiscale": TASKS[8:]}


def views(chip: jax.Array, key: jax.Array, tasks: tuple[str, ...] = TASKS) -> jax.Array:
    """Apply each task to one (H, H) chip, giving (len(tasks), H, H). Batch it with `jax.vmap`."""
    keys = dict(zip(TASKS, jax.random.split(key, len(TASKS)), strict=True))
    return jnp.stack([TRANSFORMS[task](chip, keys[task]) for task in tasks])


def resolve_tasks(names: Iterable[str]) -> tuple[str, ...]:
    """Turn task names, `T0` to `T8`, group names or `all` (joined by `+` or not) into tasks, in order."""
    known = {"all": TASKS} | GROUPS | {task: (task,) for task in TASKS}
    known |= {f"t{i}": (task,) for i, task in enumerate(TASKS)}
    chosen: set[str] = set()
    for name in "+".join(names).split("+"):
        if name.strip().lower() not in known:
            raise ValueError(f"unknown task {name!r}; choose from {', '.join(known)}")
        chosen.update(known[name.strip().lower()])
    return tuple(task for task in TASKS if task in chosen)


def describe_tasks(tasks: tuple[str, ...]) -> str:
    """Name a set of tasks by its whole groups, as in `geometric+blur`: the inverse of `resolve_tasks`."""
    parts = []
    for group, members in GROUPS.items():
        present = [task for task in members if task in tasks]
        parts += [group] if len(present) == len(members) else present
    return "+".join(parts)
