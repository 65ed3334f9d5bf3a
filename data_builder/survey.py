"""A first look at all of a user's chips: whether they agree, their window, and which are copies."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_builder import copies
from data_builder.chips import DataError
from data_builder.paths import log, some
from data_builder.reading import Chip, Reading, Source
from data_builder.window import choose_window, needed_window, rounded_up

FEWEST_TO_DOUBT = 8  # chips; fewer may all look like another scale by chance
NEAR_PEAK = 0.99
MOSTLY = 0.8
FEW_PIXELS = 32  # about one bright point, in a chip that is finely sampled


class Summary(NamedTuple):
    """What is kept of a chip between passes over the files."""

    shape: tuple[int, ...]
    fingerprint: str
    signature: copies.Signature
    needed_window: float
    file_bands: int
    bands: int
    phase: bool
    peak: float
    at_peak: float  # the share of its pixels
    negatives: int
    doubt: str

    @classmethod
    def of(cls, chip: Chip) -> "Summary":
        amplitude = chip.amplitude
        magnitudes = abs(chip.values)
        peak = float(np.nanmax(magnitudes))
        return cls(
            shape=amplitude.shape,
            fingerprint=copies.fingerprint(magnitudes if magnitudes.shape[2] > 1 else amplitude),
            signature=copies.Signature.of(amplitude),
            needed_window=needed_window(amplitude),
            file_bands=chip.file_bands,
            bands=chip.values.shape[2],
            phase=chip.values.dtype.kind == "c",
            peak=peak,
            at_peak=float((magnitudes >= NEAR_PEAK * peak).mean()),
            negatives=chip.negatives,
            doubt=chip.doubt,
        )


def names_of(chips: Sequence[Source]) -> list[object]:
    return [chip if isinstance(chip, Path) else f"chip {row}" for row, chip in enumerate(chips)]


def survey(chips: Sequence[Source], reading: Reading) -> list[Summary]:
    """Look at every chip, and refuse all that are bad at once."""
    summaries = reading.all(chips, Summary.of)
    counts = Counter(summary.file_bands for summary in summaries)
    if len(counts) > 1:
        example = {summary.file_bands: name for summary, name in zip(summaries, names_of(chips), strict=True)}
        kinds = "; ".join(
            f"{count} have {bands}, such as {example[bands]}" for bands, count in counts.items()
        )
        raise DataError(f"the chips disagree on their bands: {kinds}. Keep to one kind, as --include can")
    check_doubts([summary.doubt for summary in summaries], reading)
    if negatives := [summary.negatives for summary in summaries if summary.negatives]:
        log.warning("Read %d slightly negative pixel(s) in %d chip(s) as 0", sum(negatives), len(negatives))
    return summaries


def check_doubts(doubts: Sequence[str], reading: Reading) -> None:
    """Refuse a scale that most chips look unlike."""
    for doubt, count in Counter(doubts).most_common(1):
        if doubt and count >= FEWEST_TO_DOUBT and 2 * count > len(doubts):
            raise DataError(
                f"the values of {count} of {len(doubts)} chips are not --scale={reading.scale}; {doubt}"
            )


def fitted(reading: Reading, training: Sequence[Summary]) -> Reading:
    """With what the training chips are like, and a window that holds their objects unless one is set."""
    return replace(
        reading,
        window=reading.window or choose_window([summary.needed_window for summary in training]),
        file_bands=training[0].file_bands,
        bands=training[0].bands,
        extent=rounded_up(max(max(summary.shape) for summary in training)),
        phase=all(summary.phase for summary in training),
        shared_gain=not _stretched_alone(training),
    )


def _stretched_alone(summaries: Sequence[Summary]) -> bool:
    """Whether chips reach one peak, each with about one point or all with the same share of their pixels.

    Chips on one gain that saturate reach one peak too, but with more pixels the brighter they are.
    """
    peaks = np.array([summary.peak for summary in summaries])
    shares = np.array([summary.at_peak for summary in summaries])
    counts = shares * [np.prod(summary.shape) for summary in summaries]
    one_peak = (abs(peaks - np.median(peaks)) <= (1 - NEAR_PEAK) * peaks).mean() >= MOSTLY
    low, high = np.percentile(shares, (25, 75))
    return bool(len(peaks) > 1 and one_peak and (np.median(counts) < FEW_PIXELS or high < 1.5 * low))


def signatures(summaries: Sequence[Summary]) -> copies.Signature:
    return copies.Signature.stack([summary.signature for summary in summaries])


def distinct(names: Sequence[object], summaries: Sequence[Summary], labels: Sequence[int]) -> list[int]:
    """One row for each image, labelled if any copy is. Copies under different labels are left out, aloud."""
    groups = defaultdict(list)
    for row, summary in enumerate(summaries):
        groups[summary.fingerprint].append(row)
    kept = []
    torn = []
    for rows in groups.values():
        if len({labels[row] for row in rows} - {-1}) > 1:
            torn.append(" = ".join(str(names[row]) for row in rows))
        else:
            kept.append(max(rows, key=labels.__getitem__))
    if torn:
        log.warning("Left out %d image(s) found under different labels:\n  %s", len(torn), some(torn))
    return sorted(kept)


def report_seen(paths: Sequence[Path], outcome: str) -> None:
    """Name the chips that are in both a training and an evaluation set."""
    if paths:
        log.warning("%d chip(s) are both trained and tested on, %s:\n  %s", len(paths), outcome, some(paths))
