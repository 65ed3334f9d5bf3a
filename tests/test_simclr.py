import jax
import numpy as np
import optax
import pytest
from conftest import make_chips
from scipy.special import logsumexp

from sarjax.methods import Simclr, SimclrUntrained, Supervised, load_encoder, save_encoder
from sarjax.methods.simclr import SimclrObjective, two_views
from sarjax.preprocess import preprocess
from sarjax.training.step import Batch
from sarjax.transforms import views

CHIPS = make_chips(3, seed=0)


def test_the_two_views_are_different_transforms_and_all_nine_occur():
    chip = np.random.default_rng(0).random((16, 16), np.float32)
    keys = jax.random.split(jax.random.key(0), 200)
    pairs = jax.jit(jax.vmap(two_views, (None, 0)))(chip, keys)
    nine = jax.jit(jax.vmap(lambda key: views(chip, jax.random.split(key)[1])))(keys)
    task = np.asarray(abs(pairs[:, :, None] - nine[:, None]).sum((3, 4)).argmin(2))
    assert (task[:, 0] != task[:, 1]).all()
    assert set(task[:, 0]) == set(task[:, 1]) == set(range(9))


def test_the_loss_is_equation_9():
    batch = Batch((CHIPS.pixels[:4],), np.full(4, 0.25), np.arange(8, dtype=np.uint32).reshape(4, 2))

    def network(images, training):
        return images[:, 30, 20:40] - 0.3

    loss, _ = jax.jit(lambda batch: SimclrObjective().loss(network, batch, True))(batch)
    images = jax.jit(jax.vmap(lambda chip, key: two_views(preprocess(chip), key)))(
        batch.arrays[0], batch.keys
    )
    z = np.asarray(network(images.reshape(8, 64, 64), None))
    z = z / np.linalg.norm(z, axis=1, keepdims=True)
    similarity = z @ z.T / 0.5
    terms = [logsumexp(np.delete(similarity[i], i)) - similarity[i, i ^ 1] for i in range(8)]
    np.testing.assert_allclose(loss, np.mean(terms), rtol=1e-5)


def test_lars_scales_and_decays_kernels_only():
    optimizer = SimclrObjective().optimizer(0.1, ["stem/kernel/value", "norm/bias/value"])
    params = [np.float32([[3, 4]]), np.float32([3, 4])]
    grads = [np.float32([[0, 2]]), np.float32([0, 2])]
    (kernel, bias), _ = optimizer.update(grads, optimizer.init(params), params)
    decayed = grads[0] + 1e-6 * params[0]
    np.testing.assert_allclose(kernel, -0.1 * 0.001 * 5 * decayed / np.linalg.norm(decayed), rtol=1e-5)
    np.testing.assert_allclose(bias, [0, -0.2], rtol=1e-6)


def test_batch_size_and_schedule():
    assert [Simclr().plan(chips).batch_size for chips in (43, 127, 806)] == [21, 63, 64]
    plan = Simclr().plan(806)
    steps = np.arange(0, 2400, 7)
    expected = optax.warmup_cosine_decay_schedule(0, 0.3 * 64 / 256, 120, 2400)(steps)
    np.testing.assert_allclose([plan.rate(step, 12) for step in steps], expected, atol=1e-7)
    with pytest.raises(ValueError, match="at least 4"):
        Simclr().plan(3)


@pytest.mark.slow
def test_simclr_trains_from_its_controls_weights_and_survives_saving(tmp_path):
    encoder = Simclr(epochs=3).fit(CHIPS.pixels)
    assert encoder.history.steps == 6  # nine chips give two batches of four
    features = encoder.transform(CHIPS.pixels)
    untrained = SimclrUntrained().fit(CHIPS.pixels)
    assert features.shape == (9, 512) and not np.allclose(features, untrained.transform(CHIPS.pixels))
    np.testing.assert_allclose(
        encoder.network.stem.kernel[...], untrained.network.stem.kernel[...], atol=1e-3
    )
    save_encoder(encoder, tmp_path / "encoder")
    np.testing.assert_array_equal(load_encoder(tmp_path / "encoder").transform(CHIPS.pixels), features)


def test_supervised_learns_its_labels_and_needs_them():
    history = Supervised(epochs=10, batch_size=9).fit(CHIPS.pixels, CHIPS.labels).history
    assert history.epochs[-1]["accuracy"] == pytest.approx(1)
    with pytest.raises(ValueError, match="needs a label"):
        Supervised().fit(CHIPS.pixels)
