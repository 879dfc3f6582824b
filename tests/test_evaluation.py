import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stylemixer_jax import StyleMixerError
from stylemixer_jax.cli import main
from stylemixer_jax.evaluation import scores
from stylemixer_jax.evaluation.report import PAINTINGS_AT_ONCE, _names, every_pair
from stylemixer_jax.evaluation.stored import stored_results


def test_ssim_of_two_flat_pictures_is_its_brightness_term():
    expected = (2 * 0.2 * 0.6 + 1e-4) / (0.2**2 + 0.6**2 + 1e-4)
    assert scores.ssim(np.full((9, 9), 0.2), np.full((9, 9), 0.6)) == pytest.approx(expected)


@pytest.mark.slow
def test_the_photo_and_the_painting_mark_the_ends_of_the_scales(
    photo, paintings, toy_folder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(scores, "SHORT_SIDE", 64)
    monkeypatch.chdir(tmp_path)
    pictures = {
        "photos/p.png": photo,
        "paintings/a.png": paintings[0],
        "paintings/a_b.png": paintings[1],
        "results/p_stylized_a.png": photo,
        "results/a_b-p.png": paintings[1],
    }
    for name, picture in pictures.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        picture.save(name)
    command = ["evaluate", "--content_dir", "photos", "--style_dir", "paintings", "--output", "out"]
    assert main([*command, "--results", "results"]) == 0
    untouched, copied = json.loads((tmp_path / "out" / "scores.json").read_text())["pairs"]
    assert [untouched[x] for x in ("style", "gram", "content", "ssim")] == pytest.approx(
        [1, 1, 0, 1]
    )
    assert copied["style"] == copied["gram"] == 0 and 0.7 < copied["content"] < 1.1
    assert (tmp_path / "out" / "sheet.jpg").exists()

    assert main([*command, "--results", "results", "--judge", "resnet50", "--patches", "64"]) == 0
    untouched, copied = json.loads((tmp_path / "out" / "scores.json").read_text())["pairs"]
    assert [untouched[x] for x in ("style", "content", "layout")] == pytest.approx([1, 0, 0])
    assert copied["style"] == 0 and copied["foreign"] < 0.8 * untouched["foreign"]

    capsys.readouterr()
    assert main([*command, "--model", str(toy_folder), "--style_size", "0", "--alpha", "0"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary == {"style": 1, "gram": 1, "content": 0, "ssim": 1, "pairs": 2}
    # At strength 0 each result is its photo.
    for folder, expected in (("cnt_eval", photo), ("sty_eval", paintings[1]), ("stylized", photo)):
        first, second = sorted((tmp_path / "out" / folder).iterdir())
        assert (first.name, second.name) == ("p_stylized_a.png", "p_stylized_a_b.png")
        assert np.array_equal(Image.open(second), expected)

    assert main([*command, "--model", str(toy_folder), "--crop", "--alpha", "0"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["content"], summary["ssim"]) == (0, 1)


@pytest.mark.parametrize(
    ("pattern", "photo_count", "is_ambiguous"),
    [
        ("{painting}_to_{photo}", 2, True),
        ("{photo}-{painting}", 2, True),
        ("{photo}_stylized_{painting}", 2, False),
        ("{painting}_to_{photo}", 3, False),
        ("{photo}-{painting}", 3, False),
    ],
)
def test_numbered_results_give_the_right_pairs_or_none(
    tmp_path, pattern, photo_count, is_ambiguous
):
    photos, paintings = ([Path(f"0{i}.jpg") for i in range(count)] for count in (photo_count, 2))
    pairs = list(itertools.product(photos, paintings))
    for width, (photo, painting) in enumerate(pairs, start=1):
        name = pattern.format(photo=photo.stem, painting=painting.stem)
        Image.new("RGB", (width, 1)).save(tmp_path / f"{name}.png")
    if is_ambiguous:
        with pytest.raises(StyleMixerError, match="ambiguous"):
            stored_results(tmp_path, pairs)
    else:
        paint = stored_results(tmp_path, pairs)
        assert [paint(*pair).width for pair in pairs] == list(range(1, len(pairs) + 1))


def test_every_pair_comes_once_with_few_paintings_at_a_time():
    pairs = every_pair(range(3), range(60))
    assert sorted(pairs) == list(itertools.product(range(3), range(60)))
    assert {painting for _, painting in pairs[: 3 * PAINTINGS_AT_ONCE]} == {
        *range(PAINTINGS_AT_ONCE)
    }


def test_pictures_of_one_name_do_not_overwrite_each_others_results():
    assert len(set(_names(every_pair([Path("a/x.jpg"), Path("b/x.png")], [Path("y.jpg")])))) == 2
