"""However an area is drawn and saved, it is the same area, or is refused with the reason."""

import numpy as np
import pytest
from helpers import STRATEGIES, difference
from PIL import Image, ImageFilter

from stylemixer_jax import StyleMixerError
from stylemixer_jax.media.maps import PALETTE, map_picture, read_map
from stylemixer_jax.media.masks import coverage

ROWS, COLUMNS = np.indices((64, 96))
LEFT = COLUMNS < 48
DISC = np.hypot(ROWS - 30, COLUMNS - 40) < 20
THIRDS = np.where(DISC, 2, LEFT)


def with_palette(indices, colors):
    picture = Image.fromarray(np.uint8(indices))
    picture.putpalette(np.uint8(colors).tobytes())
    return picture


def drawing(rng, area, folder):
    """The area in a random colour, depth, mode and file format."""
    color, other = rng.integers(0, 256, (2, 3))
    number, inside = rng.choice([1, rng.integers(1, 51), 255]), area[..., None]
    clear_ground = with_palette(area, [other, color])
    clear_ground.info["transparency"] = 0
    forms = [
        area,
        np.float32(area),
        area.astype(rng.choice(["i1", "i4", "i8"])) * int(rng.integers(1, 128)),
        np.uint8(area * number),
        np.uint8(inside * np.full(3, number)),
        np.uint16(area * rng.choice([number, 1000, 65535])),
        np.uint8(inside * color),
        np.uint8(np.where(inside, [*color, 255], [*other, 0])),
        np.uint8(np.where(inside, [*color, 255], [0, 0, 0, 255])),
        np.uint8(np.where(inside, [color[0], 255], [other[0], 0])),
        with_palette(area, [(0, 0, 0), color]),
        with_palette(~area, [color, (0, 0, 0)]),
        clear_ground,
    ]
    form = forms[rng.integers(len(forms))]
    is_array = isinstance(form, np.ndarray)
    if is_array and form.shape[-1] != 2 and (form.dtype.kind in "if" or rng.random() < 0.3):
        return form
    picture = Image.fromarray(form) if is_array else form
    path = folder / f"{rng.integers(10**9)}{rng.choice(['.png', '.tif']) if is_array else '.png'}"
    picture.save(path)
    return path


@pytest.mark.parametrize("seed", range(8))
def test_an_area_gives_one_picture_however_it_is_drawn(toy, photo, styles, singles, tmp_path, seed):
    rng = np.random.default_rng(seed)
    area = np.hypot(ROWS - rng.uniform(0, 64), COLUMNS - rng.uniform(0, 96)) < rng.uniform(5, 40)

    def drawn(area=area):
        return drawing(rng, area, tmp_path)

    for _ in range(40):
        np.testing.assert_array_equal(coverage(drawn()), 255 * area)
    for result, inside, outside in [
        (toy.stylize(photo, styles[0], mask=drawn()), singles[0], photo),
        (toy.stylize(photo, styles[0], keep=drawn()), photo, singles[0]),
        (toy.stylize(photo, styles[:2], mask=[drawn(), drawn(~area)]), singles[0], singles[1]),
    ]:
        np.testing.assert_array_equal(result.image, np.where(area[..., None], inside, outside))


@pytest.mark.parametrize("color", PALETTE[:2].tolist())
def test_a_mask_in_a_maps_colour_is_its_own_paintings(toy, photo, styles, color):
    automatic = toy.stylize(photo, styles[:2]).assignment
    for ground in (0, 255):
        layer = Image.fromarray(
            np.uint8(np.where(DISC[..., None], [*color, 255], [0, 0, 0, ground]))
        )
        result = toy.stylize(photo, styles[:2], mask=[layer, None])
        np.testing.assert_array_equal(result.assignment, np.where(DISC, 0, automatic))


def test_grey_and_soft_edges_mark_in_part_in_any_colour(tmp_path):
    np.testing.assert_array_equal(coverage(np.uint8(128 * DISC)), 128 * DISC)
    soft = np.asarray(Image.fromarray(np.uint8(255 * DISC)).filter(ImageFilter.GaussianBlur(3)))
    for form in (soft, soft * np.uint16(257), np.uint8(soft[..., None] / 255 * (128, 0, 40))):
        assert np.abs(np.asarray(coverage(form), int) - soft).max() <= 2
    Image.fromarray(np.uint8(DISC[..., None] * (128, 0, 0))).save(tmp_path / "dark.jpg")
    assert difference(coverage(tmp_path / "dark.jpg"), 255 * DISC) < 8


def test_soft_masks_mix_and_the_rest_is_automatic(toy, photo, styles, singles):
    half = np.full((3, 5), 0.5)
    mixed = toy.stylize(photo, styles[:2], mask=[half, half]).image
    assert difference(mixed, np.mean(singles[:2], 0)) < 0.6
    automatic = toy.stylize(photo, styles[:2]).assignment
    partly = toy.stylize(photo, styles[:2], mask=[None, LEFT]).assignment
    np.testing.assert_array_equal(partly, np.where(LEFT, 1, automatic))


@pytest.mark.parametrize("options", STRATEGIES)
def test_keep_leaves_its_area_exactly_as_it_was(toy, photo, styles, options):
    result = toy.stylize(photo, styles[:2], keep=LEFT[::8, ::8], **options)
    np.testing.assert_array_equal(np.asarray(result.image)[LEFT], np.asarray(photo)[LEFT])
    np.testing.assert_array_equal(result.assignment == -1, LEFT)


def test_one_style_with_one_mask_paints_only_there(toy, photo, styles, singles):
    result = toy.stylize(photo, styles[0], mask=LEFT)
    np.testing.assert_array_equal(result.image, np.where(LEFT[..., None], singles[0], photo))


def test_an_edited_assignment_map_is_a_mask(toy, photo, styles):
    result = toy.stylize(photo, styles)
    edited = result.assignment_map().convert("RGB")
    edited.paste((20, 120, 255), (0, 0, 30, 20))
    edited.paste("black", (60, 40, 96, 64))
    expected = result.assignment.copy()
    expected[:20, :30], expected[40:, 60:] = 1, -1
    for mask in (edited, expected):
        np.testing.assert_array_equal(toy.stylize(photo, styles, mask=mask).assignment, expected)


def test_a_map_or_a_mask_for_each_can_be_followed_by_an_area_to_keep(toy, photo, styles):
    expected = np.where(DISC, -1, LEFT)
    for count, mask in [(2, [~LEFT, LEFT]), (2, [map_picture(1 * LEFT)]), (3, [1 * LEFT])]:
        result = toy.stylize(photo, styles[:count], mask=[*mask, DISC])
        np.testing.assert_array_equal(result.assignment, expected)


@pytest.mark.parametrize(
    "form",
    [
        np.uint8,
        np.uint16,
        np.int32,
        map_picture,
        lambda x: map_picture(x).convert("RGBA"),
        lambda x: with_palette(x, [(0, 0, 0), (128, 0, 0), (0, 128, 0)]),
    ],
)
def test_a_map_gives_its_areas_by_number_or_by_colour(tmp_path, form):
    picture = form(THIRDS)
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(tmp_path / "map.tif")
    np.testing.assert_array_equal(read_map(tmp_path / "map.tif", 3), THIRDS)


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_a_map_saved_as_jpeg_has_no_specks(tmp_path, quality):
    indices = np.where(DISC, 3, LEFT)
    map_picture(indices).convert("RGB").save(tmp_path / "map.jpg", quality=quality)
    found = read_map(tmp_path / "map.jpg", 8)
    assert set(np.unique(found)) == {0, 1, 3} and (found == indices).mean() > 0.98


@pytest.mark.parametrize(
    ("count", "mask", "message"),
    [
        (1, np.zeros((9, 9), np.uint8), "marks nothing"),
        (1, Image.new("RGBA", (9, 9)), "marks nothing"),
        (1, DISC.T, "sideways, at 64×96"),
        (2, [None, DISC.T[::2, ::2]], "sideways"),
        (3, THIRDS.T, "sideways"),
        (3, np.uint8(THIRDS + 1), "numbered from 0 to 2, and not from 1 to 3"),
        (2, np.uint8(255 * DISC), "a mask for each of the 2 paintings"),
        (2, map_picture(THIRDS), "not from 0 to 2"),
        (2, [map_picture(1 * LEFT).convert("RGB"), DISC], "could be .* --keep"),
        (1, np.uint8(np.where(DISC[..., None], (255, 0, 0), 255)), "draw it on black"),
    ],
)
def test_an_unclear_mask_is_refused_with_the_reason(toy, photo, styles, count, mask, message):
    with pytest.raises(StyleMixerError, match=message):
        toy.stylize(photo, styles[:count], mask=mask)


def test_a_mask_is_cropped_as_its_photo_was(toy, photo, styles):
    cropped = toy.encode_photo(photo, crop=True)
    for mask in (DISC, DISC[:, 16:80], np.repeat(DISC, 2, axis=1)):
        result = toy.stylize(cropped, styles[0], keep=mask)
        assert ((result.assignment == -1) != DISC[:, 16:80]).mean() < 0.005
