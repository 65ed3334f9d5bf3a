"""The tuned settings that only `chain` has. docs/chain.md says how they were chosen."""

from dataclasses import dataclass

Range = tuple[float, float]


@dataclass(frozen=True)
class AugmentConfig:
    """Each is drawn uniformly between its bounds, for each look at a chip."""

    turn: Range = (-0.17, 0.17)  # radians
    stretch: Range = (0.88, 1.18)  # along range, as a change of depression does
    row: Range = (-2.0, 2.0)  # pixels off centre
    column: Range = (-2.0, 2.0)
    mirror: Range = (-0.25, 0.75)  # when negative
    new_ground: Range = (-0.7, 0.3)  # when negative
    shadow_cut: Range = (-0.1, 0.3)  # the larger, the closer to the object the shadow ends
    gain: Range = (-0.5, 0.5)  # of the object over its ground, in nepers
    speckle: Range = (0.0, 0.5)  # the share of fresh speckle
    fading: Range = (0.0, 1.5)  # of whole scatterers


@dataclass(frozen=True)
class ChainConfig:
    # Training.
    smoothing: float = 0.05  # of the targets
    weight_decay: float = 0.1  # of the kernels
    shortest_epoch: int = 512  # examples; a smaller pool is repeated

    # Joining the network's answer with the second opinion.
    sure: float = 0.9  # above this probability, the network needs no second opinion
    sure_weight: float = 2.0  # multiplies its log-odds then, and so stands in for that opinion's agreement
    match_weight: float = 40.0  # log-odds for each unit of correlation
    outline_weight: float = 10.0  # log-odds for each unit of the ridge regression, in a pool with no chains
    outline_ridge: float = 0.5  # its penalty, in units of the images' mean squared length
    usual_temperature: float = 13.5  # with no chains and no label to spare; it suited airliners

    # Joining those with the variants' opinion, in a pool with chains.
    sure_with_variants: float = 0.94  # in place of `sure`, since there is then more to gain
    familiar: float = 90.0  # the percentile of the pool's novelty above which variants are asked
    variant_weight: float = 100.0  # log-odds for each unit of that correlation,
    others_weight: float = 0.3  # and what the other opinions then count for
