"""The options of `StyleMixer.stylize`, which are also the flags of `infer`."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.schema import Seed, Settings, Weight

MAX_STYLES = 120
PAPER_CLUSTERS = 6
# What `stylize` takes beside its options.
ARGUMENTS = ("mask", "keep", "style_mask", "pins")

Strength = Annotated[float, Meta(ge=0, le=1)]
Quality = Literal["fast", "fine", "best"]
Fusion = Literal["region", "discrete", "blend"]
MatcherName = Literal["semantic", "attention"]


class Options(Settings, frozen=True):
    quality: Annotated[
        Quality,
        Meta(description="the network alone, or refined to real brushwork, which takes far longer"),
    ] = "fast"
    alpha: Annotated[
        Strength | tuple[Strength, ...],
        Meta(description="strength, or one for each painting: 0 is the photo, 1 the full style"),
    ] = 1.0
    preserve_color: Annotated[bool, Meta(description="keep the photo's colours")] = False
    stroke_size: Annotated[
        float, Meta(ge=0.25, le=8, description="size of the strokes, from 0.25 to 8")
    ] = 1.0
    semantic_attention: Annotated[
        bool, Meta(description="within each painting, take sky from sky and faces from faces")
    ] = False

    fusion: Annotated[
        Fusion,
        Meta(description="a style for each region, for each position, or all styles everywhere"),
    ] = "region"
    style_interpolation_weights: Annotated[
        tuple[Weight, ...], Meta(description="each style's share under blend; equal if not given")
    ] = ()
    matcher: Annotated[
        MatcherName,
        Meta(description="what regions and votes come from: DINOv2, or the paper's attention"),
    ] = "semantic"
    clusters: Annotated[
        Annotated[int, Meta(ge=1, le=64)] | None,
        Meta(description="number of regions, up to 64; those of one surface take one painting"),
    ] = PAPER_CLUSTERS
    loc_weight: Annotated[
        float, Meta(ge=0, le=1000, description="weight of position against features in k-means")
    ] = 0.3
    seed: Annotated[
        Seed, Meta(description="seed of k-means, and of the brushwork under fine and best")
    ] = 0

    content_size: Annotated[
        int, Meta(ge=0, le=16384, description="the result's shorter side; 0 keeps the photo's")
    ] = 0
    style_size: Annotated[
        int, Meta(ge=0, le=2048, description="each painting's shorter side; 0 keeps its own")
    ] = 448
    crop: Annotated[bool, Meta(description="crop photo and paintings to central squares")] = False

    @property
    def refines(self) -> bool:
        return self.quality != "fast"

    def alphas(self, styles: int) -> tuple[float, ...]:
        alphas = self.alpha if isinstance(self.alpha, tuple) else (self.alpha,)
        return alphas * styles if len(alphas) == 1 else alphas


class Keywords(TypedDict, total=False):
    """`Options` as keyword arguments, for editors and type checkers."""

    quality: Quality
    alpha: float | Sequence[float]
    preserve_color: bool
    stroke_size: float
    semantic_attention: bool
    fusion: Fusion
    style_interpolation_weights: Sequence[float]
    matcher: MatcherName
    clusters: int | None
    loc_weight: float
    seed: int
    content_size: int
    style_size: int
    crop: bool


def parse_options(values: Mapping[str, Any]) -> Options:
    if unknown := [name for name in values if name not in Options.__struct_fields__]:
        known = (*Options.__struct_fields__, *ARGUMENTS)
        (nearest,) = difflib.get_close_matches(unknown[0], known, n=1, cutoff=0)
        raise StyleMixerError(f"{unknown[0]}: no such option; the nearest is {nearest}")
    plain = msgspec.to_builtins(dict(values), enc_hook=lambda array: array.tolist())
    try:
        options = msgspec.convert(plain, Options)
    except msgspec.ValidationError as error:
        raise StyleMixerError(re.sub(r"(.*) - at `\$\.(.*)`", r"\2: \1", str(error))) from error
    if shares := options.style_interpolation_weights:
        if options.fusion != "blend":
            raise StyleMixerError("style_interpolation_weights: these need fusion to be blend")
        if not 0 < sum(shares) < math.inf:
            raise StyleMixerError("style_interpolation_weights: the sum must be finite and above 0")
    return options


def check_style_count(count: int, options: Options) -> None:
    if not 1 <= count <= MAX_STYLES:
        raise StyleMixerError(f"style: a mix takes 1 to {MAX_STYLES} paintings, not {count}")
    if (given := len(options.style_interpolation_weights)) not in (0, count):
        raise StyleMixerError(f"style_interpolation_weights: {given} given for {count} paintings")
    if (given := len(options.alphas(count))) != count:
        raise StyleMixerError(f"alpha: {given} given for {count} paintings")
