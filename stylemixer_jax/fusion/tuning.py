"""The semantic matcher's constants. `python -m benchmarks.placement --ablate` weighs each term."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Distances are in tokens, and colours in the units of `colors.opponent`."""

    # A painting's confidence is the mean of this many of its best cosines...
    best_matches: int = 3
    # ...less this share of its mean over the photo. Without that, a painting that is a little
    # like everything would take everything.
    centring: float = 1.0

    # The weights of k-means' features. Appearance and colour keep a thing's surroundings out
    # of its region, and preference keeps a region from straddling what two paintings suit.
    meaning: float = 0.7
    appearance: float = 0.7
    color: float = 0.45
    preference: float = 10.0

    # Two regions are one surface if their mean tokens have this cosine...
    same_surface: float = 0.8
    # ...or this much less, where their whole border runs through plain colour.
    seamless: float = 0.5
    # It must be higher by this much of the confidence that one of them would lose by voting with
    # the other. That is divided among the paintings, since of many, some differ by chance.
    dissent: float = 4.0

    # The step in colour that halves the price of a border...
    edge_step: float = 0.02
    # ...and how much the contrast around it adds to the square of that step.
    texture: float = 0.25
    # Colours are counted in bins this wide. Half of it is no longer plain.
    color_step: float = 0.1
    # A colour with less than this share of an area says little about it.
    rare_color: float = 0.003
    # How far one cut may move a border.
    reach: float = 2.5

    # What speaks for a region, against the price of borders: lying within about `region_blur`
    # of its tokens, and having its colours.
    region_place: float = 0.55
    region_blur: float = 1.5
    region_color: float = 1.4
    # The same for a style: its confidence, the colours of all its regions, and a regression on
    # the tokens. Each cut learns the last two from the one before.
    style_confidence: float = 0.5
    style_color: float = 0.17
    style_tokens: float = 1.0
    style_cuts: int = 2
    # Tokens spread a thing into its background, so the log of a style's area counts for it too.
    style_area: float = 0.08
    # Keeps that regression from learning the present border by heart.
    ridge: float = 40.0
    # A new island of fewer tokens than this is more often an eye or a tooth than a gap.
    speck: float = 4.0
