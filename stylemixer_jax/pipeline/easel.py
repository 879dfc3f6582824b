"""One photo, its paintings and the options, on their way to a picture."""

import concurrent.futures
import dataclasses
from collections.abc import Sequence
from typing import Protocol

from PIL import Image

from stylemixer_jax.fusion.attention_matcher import AttentionMatcher
from stylemixer_jax.fusion.clustering import Clustering
from stylemixer_jax.fusion.matcher import Matcher
from stylemixer_jax.fusion.semantic_matcher import SemanticMatcher, Tokens
from stylemixer_jax.fusion.voting import CHOSEN_FEW
from stylemixer_jax.model.arrays import Planes
from stylemixer_jax.model.encoding import Encoding, Merged
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.kept import Kept
from stylemixer_jax.pipeline.marks import Mark
from stylemixer_jax.pipeline.masks import Masks
from stylemixer_jax.pipeline.options import PAPER_CLUSTERS, Options, check_style_count
from stylemixer_jax.pipeline.pictures import Photo, Prepared, Style
from stylemixer_jax.pipeline.result import Result
from stylemixer_jax.pipeline.sizes import border_size, reduced
from stylemixer_jax.pipeline.stages import assign, encode, finish, render
from stylemixer_jax.pipeline.stages.assign import Assignment
from stylemixer_jax.planes import Pixels, Size

# Masks that leave less than this of every pixel need no matcher for the rest.
NEGLIGIBLE = 0.01


class Steadying(Protocol):
    """What earlier frames of a video make of this one's assignment and paint."""

    def assignment(self, own: Assignment) -> Assignment: ...

    def paint(self, own: Pixels) -> Pixels: ...


@dataclasses.dataclass
class Easel:
    """Set any field and paint again: only the stages that the change reaches are repeated."""

    engine: Engine
    photo: Photo
    styles: Sequence[Style]
    options: Options
    masks: Masks | None = None
    # Pins and brush strokes. Each wins over those before it, and all win over the masks.
    marks: Sequence[Mark] = ()

    def __post_init__(self) -> None:
        self._kept = Kept()
        self._kept_for: dict[Prepared, Kept] = {}

    def paint(self, steadying: Steadying | None = None, side: int = 0) -> Result:
        """The whole flow. `side` limits the result's shorter side, for a preview.

        A picture that may go unused is encoded only when a stage asks for it.
        """
        photo, options = self.photo, self.options
        check_style_count(len(self.styles), options)
        self._kept_for = {x: self._kept_for.get(x) or Kept() for x in (photo, *self.styles)}
        masks = self.masks and self._kept(Masks.fitted, self.masks, photo.upright.size, photo.crop)
        target = photo.kept(reduced, photo.picture, side) if side else photo.picture

        # The device encodes while the host cuts borders, and two things compile at a time.
        with concurrent.futures.ThreadPoolExecutor(1) as beside:
            beside.map(self._features, self._sure_to_be_used(masks))
            matcher = self._match(masks)
            assignment = self._assign(matcher, masks)
        if steadying:
            assignment = steadying.assignment(assignment)
        strength, untouched = assignment.mean(self._alphas), assignment.untouched
        if options.refines and strength.any():
            draft = self._render(assignment, (1.0,) * len(self.styles))
            image = finish.weaken(self._refine(draft, assignment, target.size), target, strength)
        else:
            painted = self._render(assignment, self._alphas)
            if steadying:
                painted = steadying.paint(painted)
            image = finish.sharpen(painted, photo.canvas, target, strength)
        image = finish.finish(image, target, untouched, options.preserve_color)
        return Result(image, photo, self.styles, assignment, matcher)

    def _sure_to_be_used(self, masks: Masks | None) -> list[Prepared]:
        each_has_a_part = not masks and len(self.styles) <= CHOSEN_FEW
        styles = [x for x, alpha in zip(self.styles, self._alphas, strict=True) if alpha]
        return [self.photo, *(styles if each_has_a_part else ())] if styles else []

    def _match(self, masks: Masks | None) -> Matcher | None:
        """None if there is nothing to choose."""
        photo, styles = self.photo, self.styles
        if len(styles) == 1 or self.options.fusion == "blend":
            return None
        if (
            masks
            and self._kept(assign.by_masks, masks.painted, photo.canvas.size)[1].max() <= NEGLIGIBLE
        ):
            return None
        if self.options.matcher == "attention":
            confidence = [self._merged(x)[1] for x in styles]
            relu4_1 = self._encoding(photo).relu4_1
            return self._kept(AttentionMatcher, photo.opacity, relu4_1, confidence)
        tokens, *paintings = map(self._tokens, (photo, *styles))
        size = border_size(photo.canvas.size)
        return self._kept(SemanticMatcher, photo.canvas, size, tokens, paintings)

    def _assign(self, matcher: Matcher | None, masks: Masks | None) -> Assignment:
        options, count, size = self.options, len(self.styles), self.photo.canvas.size
        if matcher is None:
            shares = options.style_interpolation_weights or (1.0,) * count
            assignment = self._kept(assign.evenly, shares, size)
        elif options.fusion == "discrete":
            assignment = self._kept(assign.by_position, matcher)
        else:
            clusters = options.clusters or PAPER_CLUSTERS
            clustering = Clustering(clusters, options.loc_weight, options.seed)
            assignment = self._kept(assign.by_region, matcher, clustering)
        if masks:
            weights, rest = self._kept(assign.by_masks, masks.painted, size)
            apart = options.fusion != "blend"
            assignment = self._kept(
                assign.overlaid, assignment, weights, rest, apart, masks.untouched
            )
        if self.marks:
            from stylemixer_jax.pipeline.stages import outline  # SciPy is slow to import.

            outliner = outline.outliner_of(self.photo, self.engine)
            claims = self._kept(outline.claims, outliner, tuple(self.marks), self.photo.crop)
            assignment = self._kept(assign.claimed, assignment, claims, size)
        if not all(self._alphas):
            assignment = self._kept(assign.without, assignment, [x == 0 for x in self._alphas])
        return assignment

    def _render(self, assignment: Assignment, strengths: tuple[float, ...]) -> Pixels:
        photo, weights = self.photo, list(assignment.weights.values())
        styles = [self.styles[index] for index in assignment.weights]
        alphas = [strengths[index] for index in assignment.weights]
        if not any(alphas):
            return photo.pixels
        onto = self.engine, self._encoding(photo), photo.canvas.size
        own = self._merged(photo)[0] if min(alphas) < 1 else None

        def layer(style: Prepared, alpha: float) -> Pixels:
            merged, weaker = self._merged(style)[0], own if alpha < 1 else None
            return self._kept_for[style](render.decode, *onto, merged, weaker, alpha)

        if assignment.apart or len(styles) == 1:
            painted = self._kept(render.join_pixels, list(map(layer, styles, alphas)), weights)
        else:
            maps = [self._merged(x)[0] for x in styles]
            joined = self._kept(render.join_features, maps, weights, own, alphas)
            painted = self._kept(render.decode, *onto, joined, None, 1.0)
        if own is None:
            return painted
        strength = self._kept(Assignment.mean, assignment, strengths)
        return self._kept(render.fade, painted, photo.pixels, layer(photo, 1), strength)

    def _refine(self, draft: Pixels, assignment: Assignment, size: Size) -> Image.Image:
        """Real brushwork at full strength, enlarged to `size` with the paintings' own paint."""
        from stylemixer_jax.pipeline.stages import refine  # SciPy is slow to import.

        photo, quality, seed = self.photo, self.options.quality, self.options.seed
        styles, weights = (
            [self.styles[x] for x in assignment.weights],
            [*assignment.weights.values()],
        )
        tokens = [self._tokens(x) for x in (photo, *styles)]
        refined = self._kept(
            refine.refine, self.engine, draft, photo, styles, tokens, weights, quality, seed
        )
        return refine.enlarge(refined, photo.canvas.size, styles, weights, tokens[0], size, seed)

    def _merged(self, style: Prepared) -> tuple[Merged, Planes]:
        """The decoder's input, and attention's confidence. The photo may stand as the style."""
        photo, painting = self._encoding(self.photo), self._encoding(style)
        return self._kept_for[style](Engine.merge, self.engine, photo, painting)

    def _features(self, picture: Prepared) -> Encoding:
        return picture.kept(encode.encode, self.engine, picture.canvas, picture.opacity)

    def _encoding(self, picture: Prepared) -> Encoding:
        encoding = self._features(picture)
        if self.options.semantic_attention:
            return picture.kept(encode.with_meaning, encoding, self._tokens(picture))
        return encoding

    def _tokens(self, picture: Prepared) -> Tokens:
        seen = picture.canvas, picture.opacity, picture.token_side
        return picture.kept(encode.tokenize, self.engine, *seen)

    @property
    def _alphas(self) -> tuple[float, ...]:
        return self.options.alphas(len(self.styles))
