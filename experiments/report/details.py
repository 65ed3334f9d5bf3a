"""Figures that look closely at one cell of each method."""

from collections.abc import Iterator

import jax
import numpy as np
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE

from experiments.report.stored import StoredRun, label
from experiments.results import variant
from sarjax.metrics import micro_roc
from sarjax.report import predictions
from sarjax.report.drawing import ReportFigure, colour, legend, panels
from sarjax.transforms import TASKS, views


def details(run: StoredRun) -> Iterator[ReportFigure]:
    first = run.featured[0]
    fold = f", fold {first['fold']}" if "fold" in first else ""
    cell = (
        f"Seed {first['seed']}{fold}, with {first['n_train']} labels and a pool of {first['n_pool']} chips."
    )
    for draw in (roc, confusion, mistakes, tsne, training):
        if drawn := draw(run):
            yield drawn._replace(caption=f"{drawn.caption} {cell}")
    yield gallery(run)


def roc(run: StoredRun) -> ReportFigure:
    figure, grid = panels(1, 9, 4.8)
    for index, row in enumerate(run.featured_heads + run.featured[1:]):
        stored = run.predictions(row)
        curve = micro_roc(stored.labels, stored.probabilities)
        name = f"{label(row)} ({row['roc_auc']:.3f})"
        grid[0].plot(*curve, "-" if row in run.featured_heads else "--", color=colour(index), label=name)
    grid[0].set_xscale("symlog", linthresh=0.001, linscale=0.3)
    grid[0].set_xticks([0, 0.001, 0.01, 0.1, 1], ["0", "0.001", "0.01", "0.1", "1"])
    grid[0].set(xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1.01))
    grid[0].grid(alpha=0.3)
    legend(figure, grid)
    return ReportFigure("roc", "ROC curves", "Micro-averaged, with each curve's area.", figure)


def confusion(run: StoredRun) -> ReportFigure:
    return predictions.confusion({label(row): run.predictions(row) for row in run.featured}, run.classes)


def mistakes(run: StoredRun) -> ReportFigure | None:
    row = run.featured[0]
    pixels = run.arrays(row, "chips")["pixels"]
    return predictions.mistakes(label(row), run.predictions(row), run.classes, pixels.__getitem__)


def tsne(run: StoredRun) -> ReportFigure:
    figure, grid = panels(len(run.featured), 4.2, 4.4)
    for axes, row in zip(grid, run.featured, strict=True):
        stored = run.arrays(row, "projection")
        points = stored["points"]
        if points.any():  # identical features have no map
            perplexity = min(30, len(points) / 4)
            points = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(points)
        for index, name in enumerate(run.classes):
            axes.scatter(*points[stored["labels"] == index, :2].T, s=8, color=colour(index), label=name)
        axes.set(title=variant(row), xticks=[], yticks=[])
    legend(figure, grid)
    return ReportFigure(
        "tsne", "t-SNE of the features", "Up to 1000 test chips, from 50 principal components.", figure
    )


def training(run: StoredRun) -> ReportFigure | None:
    curves = {f"{variant(row)} encoder": run.encoder_epochs(row) for row in run.featured}
    curves |= {label(row): run.result(row)["history"]["epochs"] for row in run.featured_heads + run.featured}
    if not (curves := {name: epochs for name, epochs in curves.items() if epochs}):
        return None
    figure, grid = panels(len(curves), 3.2, 2.3, columns=4)
    for axes, (name, epochs) in zip(grid, curves.items(), strict=True):
        for key, series in (("loss", "training"), ("val_loss", "validation")):
            if key in epochs[0]:
                axes.plot(np.arange(len(epochs)) + 1, [epoch[key] for epoch in epochs], ".-", label=series)
        axes.set(title=name, xlabel="epoch", ylabel="loss")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend(figure, grid)
    return ReportFigure(
        "training", "Training curves", "Where there is validation, its best weights are kept.", figure
    )


def gallery(run: StoredRun) -> ReportFigure:
    row = run.featured[0]
    labels, firsts = np.unique(run.predictions(row).labels, return_index=True)
    chips = run.arrays(row, "chips")["pixels"][firsts].astype(np.float32) / 255
    images = jax.jit(jax.vmap(views))(chips, jax.random.split(jax.random.key(0), len(chips)))
    tiled = np.pad(images, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=1)
    figure, (axes,) = panels(1, 10, 0.4 + len(chips))
    axes.imshow(np.vstack([np.hstack(list(chip)) for chip in tiled]), cmap="gray", vmin=0, vmax=1)
    axes.set_xticks(66 * np.arange(len(TASKS)) + 33, [f"T{i}\n{task}" for i, task in enumerate(TASKS)])
    axes.set_yticks(66 * np.arange(len(chips)) + 33, [run.classes[i] for i in labels])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_frame_on(False)
    return ReportFigure("transforms", "The nine transforms", "One chip of each class.", figure)
