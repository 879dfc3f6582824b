"""What is kept between pictures, and what is not."""

import collections
import gc
import pickle
import typing
import weakref

import numpy as np
import pytest
from helpers import difference

from stylemixer_jax.pipeline.easel import Easel
from stylemixer_jax.pipeline.engine import Engine
from stylemixer_jax.pipeline.masks import read_masks
from stylemixer_jax.pipeline.options import Keywords, Options

LEFT = np.tile(np.arange(96) < 48, (64, 1))


@pytest.fixture
def passes(monkeypatch):
    """Counts the networks' passes, by kind."""
    counts = collections.Counter()

    def counted(name, method):
        return lambda *arguments: counts.update([name]) or method(*arguments)

    for name in ("encode", "tokens", "merge", "decode"):
        monkeypatch.setattr(Engine, name, counted(name, getattr(Engine, name)))
    return counts


def test_a_change_repeats_only_what_it_reaches(toy, photo, paintings, passes):
    a, b, c = (toy.encode_style(x, style_size=0) for x in paintings)
    masks = read_masks([LEFT, ~LEFT], None, 2)
    easel = Easel(toy.engine, toy.encode_photo(photo), [a, b], Options(), masks)
    changes = [
        ({}, {"encode": 3, "merge": 2, "decode": 2}),
        ({}, {}),
        ({"options": Options(preserve_color=True)}, {}),
        ({"styles": [b, a]}, {}),
        ({"styles": [b, c]}, {"encode": 1, "merge": 1, "decode": 1}),
        ({"options": Options(alpha=(1.0, 0.5))}, {"merge": 1, "decode": 2}),
        ({"photo": toy.encode_photo(photo.rotate(180))}, {"encode": 1, "merge": 3, "decode": 3}),
    ]
    for change, expected in changes:
        passes.clear()
        vars(easel).update(change)
        kept = easel.paint().image
        assert passes == expected
        afresh = Easel(toy.engine, easel.photo, easel.styles, easel.options, masks)
        assert kept == afresh.paint().image


def test_a_painting_without_a_part_costs_no_pass(toy, photo, paintings, passes):
    result = toy.stylize(photo, paintings, mask=[LEFT, None, ~LEFT], style_size=0)
    assert result.unused == [1] and passes == {"encode": 3, "merge": 2, "decode": 2}


def test_a_result_holds_little_more_than_its_picture(toy, photo, paintings):
    large = toy.encode_photo(photo.resize((128, 64)))
    gc.disable()
    try:
        result, still_there = toy.stylize(large, paintings[:2], style_size=0), weakref.ref(large)
        del large
        assert still_there() is None
    finally:
        gc.enable()
    stored = pickle.dumps(result)
    assert len(stored) < len(result.image.tobytes()) + 50_000
    assert difference(pickle.loads(stored).explain(), result.explain()) == 0


def test_the_keywords_that_editors_see_are_the_options():
    assert tuple(typing.get_type_hints(Keywords)) == Options.__struct_fields__
