"""The tracker alone, on a pan whose motion, votes and strokes are known."""

import numpy as np
import pytest
from helpers import PHOTOS, difference, small
from PIL import Image

from stylemixer_jax.pipeline.stages.assign import Assignment, used

pytest.importorskip("cv2")

from stylemixer_jax.pipeline.tracking import Shot

SCENE = small(PHOTOS / "chenonceau.webp", (900, 384))
COLUMNS = np.tile(np.arange(128), (96, 1))


def follow(speed, count, vote, paint=np.asarray, automatic=COLUMNS >= 0):
    """Yields each frame's steadied indices and paint, and its own paint."""
    shot = None
    for index in range(count):
        left = 4 * speed * index
        pixels = np.asarray(SCENE.resize((128, 96), box=(left, 0, left + 512, 384)))
        assert shot is None or shot.goes_on_to(pixels)
        shot = shot or Shot(pixels, np.float32(automatic))
        indices = vote(index, COLUMNS + speed * index)
        own = Assignment(used((x, np.float32(indices == x)) for x in range(3)), apart=True)
        assignment, painted = shot.assignment(own), paint(pixels)
        np.testing.assert_allclose(sum(assignment.weights.values()), 1, atol=0.01)
        yield assignment.indices(), shot.paint(painted), painted


def test_new_scenery_gets_its_own_painting():
    def vote(index, scene):
        return np.digitize(scene, (100, 150))

    for index, (indices, *_) in enumerate(follow(1.3, 70, vote)):
        assert (indices == vote(index, COLUMNS + 1.3 * index)).mean() > 0.95
    assert (indices[:, -50:] == 2).all()


def test_a_passing_vote_changes_nothing_and_a_lasting_one_spreads_slowly():
    def vote(index, scene):
        return (scene < 16) * (index % 5 == 4 or index >= 20)

    shown = np.array([indices for indices, *_ in follow(0, 70, vote)])
    assert not shown[:21].any()
    assert (shown[1:] != shown[:-1]).mean((1, 2)).max() < 0.01
    assert (shown[-1] == (COLUMNS < 16)).mean() > 0.98


def test_a_mask_stays_with_the_frame_while_the_rest_is_held():
    masked = (COLUMNS >= 60) & (COLUMNS < 80)
    frames = follow(2, 12, lambda index, _: np.where(masked, 2, index == 6), automatic=~masked)
    for index, (indices, *_) in enumerate(frames):
        assert ((indices == 2) != masked).mean() < 0.01
        assert index != 6 or (indices == 1).mean() < 0.05


@pytest.mark.parametrize("speed", [0.5, 1, 1.3])
def test_strokes_move_with_the_scene_and_stay_crisp(speed):
    rng = np.random.default_rng(0)

    def paint(pixels):
        strokes = Image.fromarray(rng.integers(0, 128, (48, 64, 3), np.uint8)).resize((128, 96))
        return pixels // 2 + np.asarray(strokes)

    def gradient(picture):
        return np.abs(np.diff(np.float32(picture), axis=1)).mean()

    def flicker(pictures):
        shift = (Image.Transform.AFFINE, (1, 0, speed, 0, 1, 0), Image.Resampling.BICUBIC)
        moved = [np.asarray(Image.fromarray(x).transform((124, 96), *shift)) for x in pictures]
        return difference(moved[:-1], np.array(pictures)[1:, :, :124])

    _, steady, own = zip(*follow(speed, 30, lambda *_: 0 * COLUMNS, paint), strict=True)
    assert flicker(steady) < flicker(own) / 3
    assert all(0.85 < gradient(a) / gradient(b) < 1.1 for a, b in zip(steady, own, strict=True))
