"""DINOv2's vision transformer (Oquab and others, 2023), for inference."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.ops.products import matmul

# Our name for each weight of a layer, and the name that Hugging Face's files give it.
_LAYER = {
    "norm1": "norm1",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "out": "attention.output.dense",
    "norm2": "norm2",
    "widen": "mlp.fc1",
    "narrow": "mlp.fc2",
}
_CUBIC = -0.75  # PyTorch's bicubic kernel, which the original resamples its positions with


@dataclass(frozen=True)
class Dinov2Config:
    side: int  # of the images, a multiple of the patch's
    patch: int
    heads: int
    epsilon: float


class Dinov2(nnx.Module):
    """(N, side, side, 3) normalised images to their tokens after each layer. Layers' weights are stacked."""

    def __init__(self, config: Dinov2Config, weights: Mapping[str, np.ndarray]) -> None:
        self.config = config
        self.weights = nnx.Dict({name: nnx.Param(jax.device_put(array)) for name, array in weights.items()})

    @classmethod
    def from_original(
        cls, settings: Mapping[str, Any], stored: Mapping[str, np.ndarray], side: int
    ) -> "Dinov2":
        """From the `config.json` and the arrays of a Hugging Face model, for images of about this side."""
        if settings.get("model_type") != "dinov2" or settings.get("use_swiglu_ffn"):
            raise ValueError("it is not DINOv2's small, base or large model")
        patch = settings["patch_size"]
        grid = side // patch
        config = Dinov2Config(
            grid * patch, patch, settings["num_attention_heads"], settings["layer_norm_eps"]
        )
        stored = {
            name.removeprefix("dinov2."): np.asarray(array, np.float32) for name, array in stored.items()
        }

        def stacked(name: str) -> np.ndarray:
            return np.stack(
                [stored[f"encoder.layer.{i}.{name}"].T for i in range(settings["num_hidden_layers"])]
            )

        weights = {f"{ours}_kernel": stacked(f"{theirs}.weight") for ours, theirs in _LAYER.items()}
        weights |= {f"{ours}_bias": stacked(f"{theirs}.bias") for ours, theirs in _LAYER.items()}
        weights |= {f"gate{i}_kernel": stacked(f"layer_scale{i}.lambda1") for i in (1, 2)}

        positions = stored["embeddings.position_embeddings"][0]
        trained_grid = round((len(positions) - 1) ** 0.5)
        resize = _bicubic(trained_grid, grid)
        patches = positions[1:].reshape(trained_grid, trained_grid, -1)
        resized = np.einsum("ai,ijc,bj->abc", resize, patches, resize, optimize=True).reshape(grid**2, -1)
        projection = stored["embeddings.patch_embeddings.projection.weight"]
        weights["projection"] = projection.transpose(2, 3, 1, 0).reshape(-1, len(projection))
        weights["positions"] = resized + stored["embeddings.patch_embeddings.projection.bias"]
        weights["start"] = stored["embeddings.cls_token"][0] + positions[:1]
        return cls(config, weights)

    def __call__(self, images: jax.Array) -> jax.Array:
        """(layers, N, 1 + patches, width), with the class token first."""
        weights = {name: value[...] for name, value in self.weights.items()}
        count = len(images)
        patch = self.config.patch
        grid = self.config.side // patch
        patches = images.reshape(count, grid, patch, grid, -1).swapaxes(2, 3).reshape(count, grid**2, -1)
        tokens = patches @ weights["projection"] + weights["positions"][None]
        tokens = jnp.concatenate([jnp.tile(weights["start"][None], (count, 1, 1)), tokens], axis=1)
        layers = {name: array for name, array in weights.items() if name.endswith(("_kernel", "_bias"))}
        return jax.lax.scan(self._layer, tokens, layers)[1]

    def _layer(self, tokens: jax.Array, weights: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
        def dense(name: str, x: jax.Array) -> jax.Array:
            return matmul(x, weights[f"{name}_kernel"]) + weights[f"{name}_bias"][None]

        def norm(name: str, x: jax.Array) -> jax.Array:
            centred = x - x.mean(1, keepdims=True)
            unit = centred * jax.lax.rsqrt(jnp.square(centred).mean(1, keepdims=True) + self.config.epsilon)
            return unit * weights[f"{name}_kernel"][None] + weights[f"{name}_bias"][None]

        count, length, width = tokens.shape
        x = tokens.reshape(-1, width)
        normed = norm("norm1", x)
        query, key, value = (
            dense(name, normed).reshape(count, length, self.config.heads, -1).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        attention = jax.nn.softmax(query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5)
        x += weights["gate1_kernel"][None] * dense(
            "out", (attention @ value).swapaxes(1, 2).reshape(-1, width)
        )
        hidden = jax.nn.gelu(dense("widen", norm("norm2", x)), approximate=False)
        x += weights["gate2_kernel"][None] * dense("narrow", hidden)
        return x.reshape(tokens.shape), x.reshape(tokens.shape)


def _bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix that resamples one axis."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    distance = abs(taps - centres[:, None])
    near = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance**2 + 1
    far = _CUBIC * (((distance - 5) * distance + 8) * distance - 4)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(
        matrix,
        (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)),
        np.where(distance < 1, near, far),
    )
    return matrix
