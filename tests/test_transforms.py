import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from sarjax import transforms
from sarjax.preprocess import preprocess
from sarjax.transforms import TASKS, describe_tasks, resolve_tasks, views

CHIP = np.random.default_rng(0).random((64, 64), np.float32)


def smoothed(sigma, size):
    return ndimage.gaussian_filter(CHIP, sigma, radius=size // 2, mode="mirror")


def zoomed(factor):
    return ndimage.affine_transform(CHIP, np.eye(2) / factor, offset=31.5 * (1 - 1 / factor), order=1)


def test_fixed_transforms_match_pillow_and_scipy():
    turns = ["ROTATE_90", "ROTATE_180", "ROTATE_270", "FLIP_LEFT_RIGHT", "FLIP_TOP_BOTTOM"]
    turned = [np.asarray(Image.fromarray(CHIP).transpose(Image.Transpose[name])) for name in turns]
    ours = jax.jit(views)(CHIP, jax.random.key(0))
    assert ours.shape == (9, 64, 64)
    np.testing.assert_allclose(ours[:7], [CHIP, *turned, smoothed(0.5, 3)], atol=1e-6)


@given(st.floats(0.5, 1.0), st.floats(1.2, 1.5))
def test_blur_and_zoom_match_scipy(sigma, factor):
    np.testing.assert_allclose(transforms.gaussian(CHIP, sigma, 5), smoothed(sigma, 5), atol=1e-6)
    np.testing.assert_allclose(transforms.zoom(CHIP, factor), zoomed(factor), atol=2e-5)


def test_zoom_is_the_papers_resize_then_crop():
    resized = np.asarray(Image.fromarray(CHIP).resize((80, 80), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(transforms.zoom(CHIP, 1.25), resized[8:72, 8:72], atol=2e-5)


@pytest.mark.parametrize(
    ("task", "reference", "low", "high"),
    [("blur", lambda sigma: smoothed(sigma, 5), 0.5, 1.0), ("zoom", zoomed, 1.2, 1.5)],
)
def test_each_chip_draws_its_own_parameter_from_the_papers_range(task, reference, low, high):
    grid = np.linspace(low - 0.2, high + 0.2, 181)
    candidates = np.array([reference(value) for value in grid])
    drawn = jax.jit(jax.vmap(lambda key: views(CHIP, key, (task,))))(jax.random.split(jax.random.key(0), 60))
    found = grid[[abs(candidates - view).sum((1, 2)).argmin() for view in np.asarray(drawn)]]
    assert low - 0.005 <= found.min() < low + 0.05
    assert high - 0.05 < found.max() <= high + 0.005


@given(st.sets(st.sampled_from(TASKS), min_size=1))
def test_task_sets_survive_being_named(chosen):
    tasks = resolve_tasks(chosen)
    assert set(tasks) == chosen
    assert resolve_tasks([describe_tasks(tasks)]) == tasks


def test_preprocessing_crops_the_centre_and_then_scales():
    chip = np.pad(3 + 5 * CHIP, ((20, 21), (32, 32)), constant_values=100)
    np.testing.assert_allclose(preprocess(chip), (CHIP - CHIP.min()) / np.ptp(CHIP), atol=1e-6)
    assert not preprocess(np.full((64, 64), 7.0)).any()
