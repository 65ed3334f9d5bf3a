"""The tuned settings of `auto`. docs/auto.md says how they were chosen."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AutoConfig:
    # What a pool holds.
    object_contrast: float = 0.04  # the share of chips' coarse variance that a bright middle must explain
    clear_chains: float = 0.75  # the turn consistency that counts as chains with no shadow; ships reach 0.65
    thin_pool: int = 300  # chips; fewer may be vehicles and yet show no chains
    trusted_chains: float = 0.9  # with several bands, less reliable chains meet the ridge in a trial

    # Learning with no labels.
    epoch: int = 4096  # pairs of looks in an epoch, whatever the size of the pool,
    most_repeats: int = 8  # unless that is over this many for each image
    batch_size: int = 64
    learning_rate: float = 1e-2
    weight_decay: float = 0.05
    temperature: float = 0.2  # of NT-Xent
    look: int = 24  # pixels: the side of a look
    object_reach: float = 0.4  # the central share of a window that looks come from, if there is an object
    gain_jitter: float = 0.15  # the deviation of a look's change of level, in deviations of the pool's levels
    noise: float = 0.4  # the most noise on a look, in the same units

    # Learning from the labels.
    learnt_weight_on_ground: float = 3.0  # of the network's features against the wavelets', with no object
    backbone_weight: float = 0.5  # of a backbone's features against all the others together
    margin_cut: float = 0.2  # the most of a window's side that a second look at an object loses at each edge
    penalty: float = 0.2  # the ridge
    other_bands: float = 0.05  # their weight, where one band alone tells the classes apart,
    band_advantage: float = 0.9  # which is when it has under this share of all bands' held-out error
    group_advantage: float = 0.96  # the same, for each group to count once in place of each label
