"""The public entry point."""

import collections
import concurrent.futures
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeAlias, TypeVar

import jax

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.reading import PictureLike, read_picture
from stylemixer_jax.pipeline.assigning import assign
from stylemixer_jax.pipeline.encoding import Photo, Style
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.masks import MaskLike, Masks, read_masks
from stylemixer_jax.pipeline.matching import Matches
from stylemixer_jax.pipeline.options import check_style_count, parse_options
from stylemixer_jax.pipeline.rendering import Renderer
from stylemixer_jax.pipeline.result import Result
from stylemixer_jax.pipeline.sizes import canvas_size, framed, painting_size
from stylemixer_jax.weights.folder import SavedModel, load_model

StyleLike: TypeAlias = PictureLike | Style
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class StyleMixer:
    """Repaints photos. Pictures are paths, PIL images or arrays; options are `infer`'s flags."""

    def __init__(self, model: SavedModel, device: jax.Device | None = None) -> None:
        self._engine = Engine(model, device or jax.local_devices()[0])

    @classmethod
    def from_pretrained(
        cls, model: str | os.PathLike[str] = "lean", encoder_weights: str | None = None
    ) -> Self:
        """A packaged model, or a model folder. `encoder_weights` is a local VGG file."""
        return cls(load_model(model, encoder_weights))

    def stylize(
        self,
        content: PictureLike | Photo,
        style: StyleLike | Sequence[StyleLike],
        mask: MaskLike | Masks | None = None,
        **options: Any,
    ) -> Result:
        """Repaints `content` with one painting, or with several, each where it fits."""
        settings = parse_options(options)
        styles = self.encode_styles(style, **options)
        masks = read_masks(mask, len(styles), settings.crop)
        matches = Matches(
            self.encode_photo(content, **options), styles, settings.semantic_attention
        )
        assignment = assign(matches, settings, masks)
        painted = Renderer(matches, settings.alpha).render(assignment)
        return Result(matches, assignment, painted, settings)

    def stylize_frames(
        self,
        frames: Iterable[PictureLike],
        style: StyleLike | Sequence[StyleLike],
        mask: MaskLike | Masks | None = None,
        **options: Any,
    ) -> Iterator[Result]:
        """`stylize` for a stream of video frames, with regions and strokes held steady."""
        from stylemixer_jax.pipeline.tracking import Tracker  # Needs the video extra.

        settings = parse_options(options)
        styles = self.encode_styles(style, **options)
        tracker = Tracker(settings, read_masks(mask, len(styles), settings.crop))

        def prepare(mixer: StyleMixer, frame: PictureLike) -> Renderer:
            photo = mixer.encode_photo(frame, **options)
            return tracker.prepare(Matches(photo, styles, settings.semantic_attention))

        return map(tracker.advance, self.map(prepare, frames))

    def encode_photo(self, photo: PictureLike | Photo, **options: Any) -> Photo:
        """For trying many styles on one photo. Uses `content_size`, `stroke_size` and `crop`."""
        if isinstance(photo, Photo):
            if photo.engine is self._engine:
                return photo
            return Photo(self._engine, photo.picture, photo.canvas.size)
        settings = parse_options(options)
        picture = framed(read_picture(photo), settings.content_size, settings.crop)
        return Photo(self._engine, picture, canvas_size(picture.size, settings))

    def encode_style(self, painting: StyleLike, **options: Any) -> Style:
        """For using one painting many times. Uses `style_size` and `crop`."""
        if isinstance(painting, Style):
            if painting.engine.model is not self._engine.model:
                raise StyleMixerError("style: this was encoded by another StyleMixer")
            return painting
        settings = parse_options(options)
        # Twice the size, so that the last step down is Lanczos's and not the JPEG decoder's.
        picture = framed(read_picture(painting, 2 * settings.style_size), 0, settings.crop)
        if picture.getbbox() is None and picture.mode == "RGBA":
            name = painting if isinstance(painting, str | os.PathLike) else "style"
            raise StyleMixerError(f"{name}: the painting is wholly transparent")
        return Style(self._engine, picture, painting_size(picture.size, settings))

    def encode_styles(self, style: StyleLike | Sequence[StyleLike], **options: Any) -> list[Style]:
        paintings: list[Any] = list(style) if isinstance(style, list | tuple) else [style]
        check_style_count(len(paintings), parse_options(options))
        return [self.encode_style(painting, **options) for painting in paintings]

    def map(
        self, function: Callable[["StyleMixer", Item], Outcome], items: Iterable[Item]
    ) -> Iterator[Outcome]:
        """`function(mixer, item)` for each item, in order, spread over all local devices."""
        mixers = [self, *(StyleMixer(self._engine.model, x) for x in jax.local_devices()[1:])]
        if len(mixers) == 1:  # On the main thread, Ctrl-C need not wait for the picture.
            yield from (function(self, item) for item in items)
            return
        pending: collections.deque[concurrent.futures.Future[Outcome]] = collections.deque()
        with concurrent.futures.ThreadPoolExecutor(len(mixers)) as pool:
            for index, item in enumerate(items):
                if len(pending) == len(mixers):
                    yield pending.popleft().result()
                pending.append(pool.submit(function, mixers[index % len(mixers)], item))
            yield from (future.result() for future in pending)
