"""The public entry point."""

import collections
import concurrent.futures
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, Unpack

import jax

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.media.reading import PictureLike
from stylemixer_jax.model.network import Network
from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.marks import Pins, read_pins
from stylemixer_jax.pipeline.masks import MaskLike, Masks, coverage, read_masks
from stylemixer_jax.pipeline.options import Keywords, Options, check_style_count, parse_options
from stylemixer_jax.pipeline.pictures import Photo, Style, read_style
from stylemixer_jax.pipeline.result import Result
from stylemixer_jax.weights.folder import SavedModel, load_model
from stylemixer_jax.weights.tensors import network_from

type StyleLike = PictureLike | Style
type Styles = StyleLike | Sequence[StyleLike]

# An accelerator paints a picture far sooner than one thread can read, cut and write it.
THREADS_PER_ACCELERATOR = 4


class StyleMixer:
    """Repaints photos. Pictures are paths, PIL images or arrays; options are `infer`'s flags."""

    def __init__(self, model: SavedModel, device: jax.Device | None = None) -> None:
        self.engine = Engine(model, device or jax.local_devices()[0])

    @classmethod
    def from_pretrained(
        cls, model: str | os.PathLike[str] = "lean", encoder_weights: str | None = None
    ) -> Self:
        """A packaged model, or a model folder. `encoder_weights` is a local VGG file."""
        return cls(load_model(model, encoder_weights))

    @functools.cached_property
    def network(self) -> Network:
        """The Flax module, to call under your own `jit`, `vmap` and `grad`."""
        config, tensors, _ = self.engine.model
        with jax.ensure_compile_time_eval():  # The first use may be inside the caller's `jit`.
            return network_from(config, jax.device_put(tensors))

    def stylize(
        self,
        content: PictureLike | Photo,
        style: Styles,
        mask: MaskLike | Masks | None = None,
        *,
        keep: PictureLike | None = None,
        style_mask: MaskLike | None = None,
        pins: Pins | None = None,
        **options: Unpack[Keywords],
    ) -> Result:
        """Repaints `content` with one painting, or with several, each where it fits."""
        settings = parse_options(options)
        styles = _styles(style, style_mask, settings)
        masks = read_masks(mask, keep, len(styles))
        photo = _photo(content, settings)
        marks = read_pins(pins, photo.upright.size, len(styles))
        return Easel(self.engine, photo, styles, settings, masks, marks).paint()

    def stylize_frames(
        self,
        frames: Iterable[PictureLike],
        style: Styles,
        mask: MaskLike | Masks | None = None,
        *,
        keep: PictureLike | None = None,
        style_mask: MaskLike | None = None,
        pins: Pins | None = None,
        **options: Unpack[Keywords],
    ) -> Iterator[Result]:
        """`stylize` for a stream of video frames, with regions and strokes held steady."""
        from stylemixer_jax.pipeline.tracking import Tracker  # Needs the video extra.

        if pins is not None and len(pins):
            raise StyleMixerError("pins: these are for a still photo; give a video a mask")
        if (settings := parse_options(options)).refines:
            raise StyleMixerError(f"quality: {settings.quality} is for still photos; use fast")
        styles = _styles(style, style_mask, settings)
        masks = read_masks(mask, keep, len(styles))

        def begin(mixer: StyleMixer, frame: PictureLike) -> Easel:
            """The networks' work needs no other frame, so frames can overlap in it."""
            easel = Easel(mixer.engine, _photo(frame, settings), styles, settings, masks)
            easel.paint(side=min(easel.photo.canvas.size))
            return easel

        return map(Tracker().advance, self.map(begin, frames))

    def encode_photo(self, photo: PictureLike | Photo, **options: Unpack[Keywords]) -> Photo:
        """For trying many styles on one photo. Uses `content_size`, `stroke_size` and `crop`."""
        return _photo(photo, parse_options(options))

    def encode_style(self, painting: StyleLike, **options: Unpack[Keywords]) -> Style:
        """For using one painting many times. Uses `style_size` and `crop`."""
        return _style(painting, parse_options(options))

    def map[Item, Outcome](
        self, function: Callable[["StyleMixer", Item], Outcome], items: Iterable[Item]
    ) -> Iterator[Outcome]:
        """`function(mixer, item)` for each item, in order, spread over all local devices."""
        on_cpu = self.engine.device.platform == "cpu"
        mixers = [self, *self._others] * (1 if on_cpu else THREADS_PER_ACCELERATOR)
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

    @functools.cached_property
    def _others(self) -> list["StyleMixer"]:
        model, own = self.engine.model, self.engine.device
        return [StyleMixer(model, device) for device in jax.local_devices() if device != own]


def _photo(photo: PictureLike | Photo, options: Options) -> Photo:
    return photo if isinstance(photo, Photo) else Photo(photo, options)


def _style(painting: StyleLike, options: Options) -> Style:
    return painting if isinstance(painting, Style) else read_style(painting, options)


def _styles(style: Styles, style_mask: MaskLike | None, options: Options) -> list[Style]:
    paintings = [
        painting
        for x in _listed(style)
        for painting in (
            find_pictures(x) if isinstance(x, str | os.PathLike) and os.path.isdir(x) else [x]
        )
    ]
    check_style_count(len(paintings), options)
    masks = [None] * len(paintings) if style_mask is None else _listed(style_mask)
    if len(masks) != len(paintings):
        raise StyleMixerError(f"style_mask: {len(masks)} given for {len(paintings)} paintings")
    return [
        _style(painting, options).masked(None if mask is None else coverage(mask))
        for painting, mask in zip(paintings, masks, strict=True)
    ]


def _listed(one_or_more: Any) -> list[Any]:
    return list(one_or_more) if isinstance(one_or_more, list | tuple) else [one_or_more]
