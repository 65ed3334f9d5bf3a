"""Every tuned setting of matching. docs/chain.md says how they were chosen."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MatchConfig:
    """How chips are registered, linked, grouped and matched. It is stored with whatever it makes."""

    # Registration. Levels are logarithms of the amplitude over the ground's.
    contrast: float = 10.0  # a typical chip's 99th percentile over its median, at the pool's power
    floor: float = 0.5  # added before the logarithm, so that dark speckle does not dominate
    object_level: float = 0.8  # the smoothed level above which a pixel belongs to the object
    object_cap: float = 0.7  # the most above that level that a pixel weighs, in finding the centre
    centring_radius: float = 18.0  # pixels: the Gaussian about the centre within which they are weighed

    # Which way is up.
    shadow_depth: float = 1.8  # deviations of the ground by which the chips' usual shadow must be darker
    usual_turn_lead: float = 0.02  # what another turn must gain in likeness, over the pool's usual one

    # Correlation. Blurs are Gaussian deviations in pixels.
    coarse_blur: float = 1.5  # before the short codes that choose candidates
    speckle_blur: float = 0.7  # takes out speckle
    outline_blur: float = 3.0  # gives the outline that all objects share,
    outline_share: float = 0.4  # of which this much is taken out
    code_turns: tuple[int, ...] = (-8, 0, 8)  # degrees tried in choosing candidates
    reach: int = 4096  # the most codes that one chip's are compared with, whatever the size of the pool

    # Linking a pool.
    link_turns: tuple[int, ...] = (-20, -15, -10, -6, -3, 0, 3, 6, 10, 15, 20)  # degrees tried
    direct_links: int = 40  # candidates for each chip,
    mirrored_links: int = 24  # and more among the mirror images
    copy_correlation: float = 0.92  # above this is a copy; two looks at one vehicle reach 0.88
    background_ranks: tuple[int, int] = (10, 26)  # the matches whose mean is a chip's background level
    turn_softness: float = 0.01  # turns that correlate within about this of the best share in its estimate

    # A link's evidence: its correlation over the background, plus an allowance for its turn.
    aperture_allowance: float = 0.04  # what one object's correlation loses until apertures cease to overlap,
    aperture_degrees: float = 4.0  # which takes about this turn,
    turn_allowance: float = 0.0033  # and what it loses for each degree
    mirror_allowance: float = 0.033  # what it loses against a mirror image,
    mirror_turn_allowance: float = 0.0025  # and for each degree of that

    # Grouping.
    evidence_gain: float = 29.0  # a link's log weight for each unit of evidence,
    evidence_cap: float = 0.1  # up to this much either way,
    turn_discount: float = 0.12  # less this for each degree
    doubt: float = 1.5  # the weight of imagined links with no evidence, between any two groups
    large_group: float = 25.0  # chips; that weight grows as the cube of the smaller group's size over this

    # Parting a pool into objects.
    one_object: float = 0.009  # two sets of chips with less evidence between them are two objects,
    labels_part: float = 0.025  # or with less than this, in checking labels that differ
    smallest_object: int = 10  # chips
    tie_evidence: float = 0.08  # what a link must have, to hold chips together against a cut

    # Whether there are chains.
    triangle_turns: tuple[int, int] = (4, 19)  # degrees between which a link's turn is well measured
    triangle_links: int = 4  # of each chip's best links, to form triangles from
    chained_share: float = 0.5  # of triangles whose turns must add up; by chance about 0.4 do

    # Spreading labels.
    trees: int = 21  # that vote
    jitter: float = 0.008  # added to each link's evidence, so that the trees differ where it is doubtful
    trusted_with_chains: float = 0.012  # no label crosses a merge with less evidence
    trusted_without: float = 0.15  # the same with no chains, which only copies pass
    folds: int = 10  # in which labels are hidden, to see whether the chains find them

    # Matching new chips.
    match_turns: tuple[int, ...] = (-5, 0, 5)  # degrees tried
    candidates: int = 15  # exemplars that each chip is correlated with
    mirrored_up_to: int = 2048  # exemplars; more have no gaps for mirror images to fill
    softness: float = 0.015  # matches within about this of a class's best add to its score
    same_look: float = 0.05  # an unturned match this far above the background shares the chip's own speckle
    trial_chips: int = 640  # of the pool, that stand in for new chips in calibration

    # Matching them with variants of the exemplars.
    range_scales: tuple[float, float, float, float] = (1.0, 0.93, 0.85, 0.77)  # as the depression's cosine
    scale_cost: float = 0.07  # in correlation, for each neper of that scale
    mirror_cost: float = 0.015
    hidden_share: float = 0.3  # of an object
    hidden_cost: float = 0.05  # in correlation, since a part matches more objects than the whole does
    variant_candidates: int = 80
    best_variants: int = 4  # of a class, whose mean is its score
    variant_shift: int = 3  # pixels searched each way
    variant_background: float = 0.75  # of an exemplar's background level, taken from its correlation,
    code_background: float = 0.1  # and from its score by code
