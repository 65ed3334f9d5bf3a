import csv
import os
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import data_builder
from data_builder import Chips
from data_builder.scattering import random_vehicle, render
from sarjax import runtime
from sarjax.methods.chain import student

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # test processes share a GPU
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")  # so that a GPU meets the same tolerances

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One for all of a run's processes, which then build each data set and compile each program once."""
    own = tmp_path_factory.getbasetemp()
    cache = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SARJAX_CACHE", str(cache))
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(cache / "compiled"))  # subprocesses'
        runtime.configure()
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SARJAX_TEST_DATA"):
        pytest.skip("needs measured chips: set SARJAX_TEST_DATA, as docs/development.md describes")
    return Path(os.environ["SARJAX_TEST_DATA"]).absolute()


def make_chips(per_class, seed, classes=("a", "b", "=c")):
    """A few simulated vehicles over a narrow range of aspects, which any method can tell apart."""
    rng = np.random.default_rng(seed)
    vehicles = [random_vehicle(np.random.default_rng(label)) for label in range(len(classes))]
    labels = np.repeat(np.arange(len(classes)), per_class)
    azimuth = rng.uniform(30, 40, len(labels))
    pixels = [render(vehicles[y], angle, 15, 64, rng) for y, angle in zip(labels, azimuth, strict=True)]
    names = np.array([f"{classes[y]}/{seed}-{i:03d}" for i, y in enumerate(labels)])
    elevation = np.full(len(labels), 15.0)
    return Chips(np.sqrt(pixels).astype(np.float32), labels, names, azimuth, elevation, classes, True)


@cache
def orbit(seed=0):
    """Pixels, labels and azimuths of three vehicles, each seen at 24 aspects three degrees apart."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(3), 24)
    azimuth = np.tile(10 + seed + 3.0 * np.arange(24), 3)
    vehicles = [random_vehicle(np.random.default_rng(label)) for label in range(3)]
    pixels = [render(vehicles[y], angle, 15, 64, rng) for y, angle in zip(labels, azimuth, strict=True)]
    return np.sqrt(pixels).astype(np.float32), labels, azimuth


def make_ground(per_class, seed):
    """Four kinds of ground in turn: dark, bright, striped at any heading, and with bright points."""
    rng = np.random.default_rng(seed)
    labels = np.arange(4 * per_class) % 4
    rows, columns = np.mgrid[:64, :64]
    chips = []
    for label in labels:
        heading = 2 * np.pi * rng.random()
        stripes = 2 + 1.5 * np.sin(0.6 * (rows * np.cos(heading) + columns * np.sin(heading)) + 9 * heading)
        points = 2 + 12 * np.kron(rng.random((32, 32)) < 0.02, np.ones((2, 2)))
        chips.append(rng.rayleigh([0.6, 2, stripes, points][label], (64, 64)) * rng.uniform(0.93, 1.07))
    return np.float32(chips), labels


def write_chips(root, pixels, labels, classes="abc"):
    """Root-amplitude chips as 16-bit PNGs of amplitude, in class folders."""
    paths = [root / classes[label] / f"{number:03d}.png" for number, label in enumerate(labels)]
    for path, chip in zip(paths, pixels, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(((chip / chip.max()) ** 2 * 65535).astype(np.uint16)).save(path)
    return paths


@pytest.fixture(scope="module")
def short_epochs():
    with pytest.MonkeyPatch.context() as patch:
        examples = student.examples
        patch.setattr(student, "examples", lambda *arguments: examples(*arguments[:3], 64))
        yield


@pytest.fixture
def tiny(monkeypatch):
    """Makes every data set a [train, test] of 24 and 15 chips, which a test may replace."""
    splits = [make_chips(8, seed=1), make_chips(5, seed=2)]

    def load(*_, views=(), **options):
        return tuple(data_builder.with_views(chips, views) for chips in splits)

    monkeypatch.setattr(data_builder, "load", load)
    return splits


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes seconds, and has its own tests."""
    monkeypatch.setattr("experiments.protocol.write_report", lambda *arguments: None)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def spy(monkeypatch, owner, name):
    calls = []
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: (calls.append(a), original(*a, **k))[1])
    return calls
