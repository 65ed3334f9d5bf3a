"""A small scattering-centre model of vehicles on rough ground. For demos and tests, never for results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builder.chips import Chips
from data_builder.views import SIDE

SPACING = 0.2  # metres a pixel
RESOLUTION = 0.85  # the impulse response's standard deviation, in pixels
CENTRES = 40


class Vehicle(NamedTuple):
    """A box with point scatterers, each bright only near its own aspect."""

    size: np.ndarray  # length, width and height, in metres
    positions: np.ndarray  # (CENTRES, 3), in metres from the middle of the footprint
    amplitudes: np.ndarray  # relative to the ground
    aspects: np.ndarray  # radians
    persistence: np.ndarray  # radians: the width of each scatterer's lobe


def random_vehicle(rng: np.random.Generator) -> Vehicle:
    size = rng.uniform([6.0, 2.8, 1.8], [7.5, 3.5, 2.8])
    return Vehicle(
        size=size,
        positions=rng.uniform([-0.5, -0.5, 0], [0.5, 0.5, 1], (CENTRES, 3)) * size,
        amplitudes=rng.lognormal(2.2, 0.6, CENTRES),
        aspects=rng.uniform(-0.5, 2.1, CENTRES),
        persistence=rng.uniform(0.1, 0.5, CENTRES),
    )


def render(
    vehicle: Vehicle, azimuth: float, elevation: float, size: int, rng: np.random.Generator
) -> np.ndarray:
    """A (size, size) linear amplitude image, with the radar below it. Angles are in degrees."""
    aspect = np.radians(azimuth)
    grazing = np.radians(elevation)
    to_image = np.array([[np.cos(aspect), np.sin(aspect)], [-np.sin(aspect), np.cos(aspect)]])
    centre = (size - 1) / 2 + rng.normal(0, 0.7, 2)  # no chip is centred exactly
    axis = np.arange(size)

    def covered(towards_radar: float) -> np.ndarray:
        """The ground from which a step towards the radar lands on the vehicle."""
        rows = (axis[:, None] - centre[0]) * SPACING + towards_radar
        columns = (axis[None, :] - centre[1]) * SPACING
        along, across = (to_image[0, i] * rows + to_image[1, i] * columns for i in range(2))
        return (abs(along) < vehicle.size[0] / 2) & (abs(across) < vehicle.size[1] / 2)

    def response(positions: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * ((axis[:, None] - positions[None, :]) / RESOLUTION) ** 2)

    shadow = np.any([covered(step) for step in np.linspace(0, vehicle.size[2] / np.tan(grazing), 8)], axis=0)
    roughness = np.where(covered(0), 2.0, np.where(shadow, 0.2, 1.0))
    blur = response(axis) / np.sqrt(np.sqrt(np.pi) * RESOLUTION)
    real, imaginary = blur @ (roughness * rng.normal(0, np.sqrt(0.5), (2, size, size))) @ blur.T

    rows, columns = to_image @ vehicle.positions[:, :2].T / SPACING + centre[:, None]
    rows += vehicle.positions[:, 2] * np.sin(grazing) / SPACING  # tall points lie over towards the radar
    lobes = np.exp((np.cos(aspect - vehicle.aspects) - 1) / vehicle.persistence**2)
    returns = vehicle.amplitudes * lobes * np.exp(2j * np.pi * rng.random(CENTRES))
    return abs(real + 1j * imaginary + (response(rows) * returns) @ response(columns).T)


def simulated_chips(counts: Sequence[int], split: str, size: int = SIDE) -> Chips:
    """So many chips of each of some seeded vehicles, at SAMPLE's angles for "train" or for "test"."""
    rows = []
    for number, count in enumerate(counts):
        vehicle = random_vehicle(np.random.default_rng([0, number]))
        rng = np.random.default_rng([0, number, 1 + (split == "test")])
        for i, azimuth in enumerate(10 + 70 * (np.arange(count) + rng.random(count)) / count):
            elevation = float(rng.choice((17,) if split == "test" else (14, 15, 16)))
            pixels = np.sqrt(render(vehicle, azimuth, elevation, size, rng)).astype(np.float32)
            rows.append((pixels, number, f"simulated_{number}/{split}_{i:03d}", azimuth, elevation))
    pixels, labels, names, azimuths, elevations = map(np.array, zip(*rows, strict=True))
    classes = tuple(f"simulated_{number}" for number in range(len(counts)))
    return Chips(pixels, labels, names, azimuths, elevations, classes, simulated=True)
