"""The API's behaviour, on a toy network."""

import io
import itertools

import jax
import numpy as np
import pytest
from helpers import PAINTINGS, PHOTOS, STRATEGIES, difference, small
from PIL import Image, ImageFilter, ImageOps

from stylemixer_jax import StyleMixer, StyleMixerError
from stylemixer_jax.model.network import Network
from stylemixer_jax.pipeline import sizes
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.stages import finish
from stylemixer_jax.weights.folder import load_model
from stylemixer_jax.weights.tensors import network_from

LEFT = np.tile(np.arange(96) < 48, (64, 1))


@pytest.mark.parametrize("size", [(1, 1), (301, 3), (37, 45)])
def test_any_size_comes_back_at_that_size(toy, photo, styles, size):
    flat = Image.new("RGB", size, "grey")
    for picture, options in itertools.product((photo.resize(size), flat), STRATEGIES):
        first, second = (toy.stylize(picture, styles[:2], alpha=0.7, **options) for _ in range(2))
        assert first.image.size == size and first.assignment.shape == size[::-1]
        assert first.image == second.image
        assert set(np.unique(first.assignment)) <= {0, 1}
        assert first.explain().width == (1184 if options["fusion"] == "blend" else 1576)


@pytest.mark.parametrize("seed", range(200))
def test_canvases_are_bounded_and_keep_their_shape(seed):
    rng = np.random.default_rng(seed)
    size = tuple(int(x) for x in np.exp(rng.uniform(0, 10, 2)))
    width, height = sizes.canvas_size(size, Options())
    assert width >= 1 and height >= 1 and width * height < 1.15 * 512 * 2048
    assert min(width, height) <= min(size)
    if min(width, height) > 30:
        assert width / height == pytest.approx(size[0] / size[1], rel=0.1)
    assert np.prod(sizes.painting_size(size, Options())) < 1.15 * 448 * 896


def test_a_large_photo_is_painted_like_its_small_version(toy, photo, styles, singles, monkeypatch):
    monkeypatch.setattr(sizes, "CANVAS_SIDE", 64)
    smooth = photo.resize((384, 256), Image.Resampling.LANCZOS)
    large = toy.stylize(smooth, styles[0]).image
    assert difference(large.resize(photo.size), singles[0]) < difference(*singles[:2]) / 3
    monkeypatch.setattr(finish, "STRIP_PIXELS", 5000)
    assert max(map(difference, *map(np.asarray, (toy.stylize(smooth, styles[0]).image, large)))) < 1

    # Detail that is too fine for the canvas still shows in the result.
    grain = 10 * (np.indices((256, 384, 1)).sum(0) % 2) - 5
    grainy = np.uint8((np.asarray(smooth) + grain).clip(0, 255))
    added = np.asarray(toy.stylize(grainy, styles[0]).image, float) - np.asarray(large)
    assert np.median(added / grain) == pytest.approx(1, abs=0.2)


def test_pictures_of_like_sizes_share_their_compilations(toy, photo, styles, caplog):
    toy.stylize(photo, styles[:2])
    with jax.log_compiles():
        for size in ((90, 61), (65, 33), (127, 64)):
            toy.stylize(photo.resize(size), styles[:2])
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("name", ["toy", "tiny"])
def test_the_margin_does_not_change_the_picture(name, toy_folder, photo, paintings):
    model = load_model(toy_folder if name == "toy" else name)
    content, style = photo.resize((83, 41)), paintings[0].resize((70, 35))
    network = network_from(model.config, model.tensors)
    unpadded = jax.jit(Network.__call__)(network, *(np.array([x]) / 255 for x in (content, style)))
    padded = StyleMixer(model).stylize(content, style, style_size=0).image
    assert np.abs(255 * unpadded[0].clip(0, 1) - np.asarray(padded)).max() < 1


def test_size_options(toy, photo, styles):
    double = photo.resize((192, 128))
    assert toy.stylize(double, styles[0], content_size=64).image.size == (96, 64)
    assert difference(toy.encode_photo(photo, crop=True).picture, photo.crop((16, 0, 80, 64))) == 0
    assert toy.encode_photo(double, stroke_size=2).canvas.size == (96, 64)
    assert toy.encode_style(photo).canvas.size == (672, 448)


def test_alpha_moves_steadily_from_the_photo_to_the_style(toy, photo, styles, singles):
    steps = [toy.stylize(photo, styles[0], alpha=x).image for x in (0, 0.01, 0.3, 0.6, 0.99)]
    distances = [difference(step, photo) for step in steps]
    assert distances == sorted(distances) and distances[0] == 0 and distances[1] < 2
    assert difference(steps[-1], singles[0]) < 2


def test_preserve_color_changes_only_brightness(toy, photo, styles, singles):
    kept = toy.stylize(photo, styles[0], preserve_color=True).image
    ours, original = (np.asarray(x.convert("YCbCr"), float) for x in (kept, photo))
    assert np.median(np.abs(ours - original)[..., 1:]) <= 1
    assert np.median(np.abs(ours[..., 0] - Image.fromarray(singles[0]).convert("L"))) <= 1


def test_blending_weights_choose_between_the_styles(toy, photo, styles, singles):
    def blend(*weights):
        options = {"fusion": "blend", "style_interpolation_weights": np.array(weights)}
        return toy.stylize(photo, styles[:2], **options).image

    assert difference(blend(0, 5), singles[1]) < 0.01
    assert difference(blend(1, 1), blend(3, 3)) == 0
    assert all(difference(blend(1, 1), x) < difference(*singles[:2]) for x in singles[:2])


@pytest.mark.parametrize("options", STRATEGIES[:4])
def test_the_order_of_the_styles_changes_nothing(toy, photo, styles, options):
    forward, backward = (toy.stylize(photo, x, **options) for x in (styles, styles[::-1]))
    assert difference(forward.image, backward.image) < 0.001
    np.testing.assert_array_equal(forward.assignment, 2 - backward.assignment)


@pytest.mark.slow
def test_every_painting_is_used_and_each_only_in_its_own_area(toy_folder, photo, styles, singles):
    result = StyleMixer.from_pretrained(toy_folder).stylize(photo, styles)
    for index, single in enumerate(singles):
        own = Image.fromarray(np.uint8(255 * (result.assignment == index)))
        inside = np.asarray(own.filter(ImageFilter.MinFilter(5))) > 0
        assert inside.any() and difference(np.asarray(result.image)[inside], single[inside]) < 1


@pytest.mark.slow
def test_regions_split_where_the_paintings_differ_and_not_only_at_the_horizon(tiny):
    sources = [small(PHOTOS / f"{x}.webp", (256, 256)) for x in ("neuschwanstein", "horses")]
    right = np.indices((256, 256))[1] >= 128
    collage = tiny.encode_photo(np.where(right[..., None], *sources[::-1]))
    result = tiny.stylize(collage, [ImageOps.mirror(x) for x in sources], clusters=2)
    assert (result.assignment == right).mean() > 0.85


def test_the_papers_rule_gives_one_region_the_largest_total_confidence(toy, photo, styles):
    def total(network, *pictures):
        return network.merge(*(network.encode(x[None] / 255) for x in pictures))[1].sum()

    totals = [jax.jit(total)(toy.network, np.asarray(photo), x.pixels) for x in styles]
    result = toy.stylize(photo, styles, matcher="attention", clusters=1)
    assert (result.assignment == np.argmax(totals)).all()


def test_one_style_needs_no_clustering(toy, photo, styles, monkeypatch):
    monkeypatch.setattr("stylemixer_jax.pipeline.stages.encode.tokenize", None)
    assert not toy.stylize(photo, styles[:1]).assignment.any()


@pytest.mark.slow
def test_semantic_attention_keeps_the_fields_yellow_out_of_the_sky():
    mixer = StyleMixer.from_pretrained()
    photo = mixer.encode_photo(small(PHOTOS / "chenonceau.webp", (320, 213)))
    style = mixer.encode_style(small(PAINTINGS / "the_harvest.jpg", (320, 250)), style_size=0)
    painted = (mixer.stylize(photo, style, semantic_attention=x).image for x in (False, True))
    plain, guided = (np.asarray(x)[:50, :190].mean((0, 1)) for x in painted)
    sky = np.asarray(style.canvas)[:30].mean((0, 1))
    plain, guided, sky = (red - blue for red, _, blue in (plain, guided, sky))
    # It may overshoot, and come out bluer than the painting's sky.
    assert guided - sky < 0.3 * (plain - sky) and plain > sky + 20


def test_transparency_is_kept_and_hidden_colours_count_for_nothing(toy, photo, styles):
    def cut_out(hidden):
        alpha = np.uint8(255 * LEFT[..., None])
        return np.dstack([np.where(alpha, photo, np.uint8(hidden)), alpha])

    black, white = (toy.stylize(cut_out(x), styles[:2]).image for x in (0, 255))
    assert black == white
    np.testing.assert_array_equal(black.getchannel("A"), 255 * LEFT)
    first, second = (toy.stylize(photo, cut_out(x), style_size=0).image for x in (0, 255))
    assert first == second
    with pytest.raises(StyleMixerError, match="wholly transparent"):
        toy.encode_style(Image.new("RGBA", (9, 9)))


def test_a_result_shows_itself_and_explains_itself(toy, photo, styles):
    result = toy.stylize(photo, styles[:2])
    assert difference(Image.open(io.BytesIO(result._repr_png_())), result.image) == 0
    shown = result.explain().crop((1184, 30, 1568, 286)).resize(photo.size)
    assert difference(shown, result.image) < difference(shown, photo) / 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.5}, "alpha: .*<= 1"),
        ({"alpha": float("nan")}, "alpha: "),
        ({"clusters": 0}, "clusters: "),
        ({"alpha": [1, 1, 1]}, "alpha: 3 given for 2"),
        ({"style_mask": [LEFT]}, "style_mask: 1 given for 2"),
        ({"fusion": "soup"}, "fusion: "),
        ({"alfa": 1}, "alfa: no such option; the nearest is alpha"),
        ({"style_interpolation_weights": [1, 1]}, "need fusion to be blend"),
        ({"fusion": "blend", "style_interpolation_weights": [1]}, "1 given for 2"),
        ({"fusion": "blend", "style_interpolation_weights": [0, 0]}, "above 0"),
        ({"mask": [LEFT] * 4}, "mask: 4 given for 2"),
    ],
)
def test_bad_options_are_refused_by_name(toy, photo, styles, options, message):
    with pytest.raises(StyleMixerError, match=message):
        toy.stylize(photo, styles[:2], **options)


def test_a_non_finite_result_is_an_error(toy_folder, photo):
    model = load_model(toy_folder)
    huge = {name: x * np.float32(1e20) for name, x in model.tensors.items()}
    with pytest.raises(StyleMixerError, match="non-finite"):
        StyleMixer(model._replace(tensors=huge)).stylize(photo, photo, style_size=0)


def test_each_painting_has_its_own_strength(toy, photo, styles, singles):
    def paint(*alpha):
        return toy.stylize(photo, styles[:2], mask=[LEFT, ~LEFT], alpha=alpha).image

    weak = toy.stylize(photo, styles[1], alpha=0.4).image
    np.testing.assert_array_equal(paint(1, 0.4), np.where(LEFT[..., None], singles[0], weak))
    np.testing.assert_array_equal(paint(0, 1), np.where(LEFT[..., None], photo, singles[1]))


def test_what_a_style_mask_leaves_out_counts_for_nothing(toy, photo, paintings, styles, singles):
    a, b, c = paintings
    halves = [np.where(LEFT[..., None], a, other) for other in (b, c)]
    first, second = (toy.stylize(photo, x, style_mask=LEFT, style_size=0).image for x in halves)
    assert first == second and difference(first, singles[0]) > 1
    assert toy.stylize(photo, styles[:1], style_mask=[LEFT]).image == first


def test_a_folder_stands_for_its_paintings(toy, photo, paintings, styles, tmp_path):
    for name, painting in zip("ab", paintings, strict=False):
        painting.save(tmp_path / f"{name}.png")
    assert toy.stylize(photo, tmp_path, style_size=0).image == toy.stylize(photo, styles[:2]).image
