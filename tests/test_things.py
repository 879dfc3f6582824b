"""Which of SAM's proposals a pin means, on drawn scenes with a scripted SAM."""

import numpy as np
import pytest

from stylemixer_jax.fusion import things
from stylemixer_jax.model.sam.decoder import Proposals

LEFT, RIGHT, BOTH = np.s_[64:192, 32:128], np.s_[64:192, 128:224], np.s_[64:192, 32:224]
SPOT, HEAD = np.s_[88:104, 72:88], np.s_[64:128, 48:112]
PIN = np.array([80, 96]) / 256


def drawn(area):
    logits = np.full((256, 256), -8.0)
    logits[area] = 8
    return logits


def meant(monkeypatch, ratings, alike=False, face=None):
    """`ratings` are those of the whole, the detail and the part."""

    def ask(prompt):
        if len(prompt) == 2:
            (left, top), (right, bottom) = np.rint(256 * prompt).astype(int)
            return Proposals(drawn(np.s_[top:bottom, left:right])[None], np.ones(1))
        areas = BOTH, BOTH, SPOT, LEFT if prompt[0, 0] < 0.5 else RIGHT
        return Proposals(np.stack(list(map(drawn, areas))), np.array([0, *ratings]))

    tokens = np.zeros((32, 32, 2))
    tokens[:, :16, 0] = tokens[:, 16:, 0 if alike else 1] = 1
    monkeypatch.setattr(things, "face_logits", lambda _: drawn(face or np.s_[:0])[::8, ::8])
    return things.Things(ask, tokens).at(PIN)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ({"ratings": (0.9, 0.1, 0.6)}, BOTH),
        ({"ratings": (0.6, 0.1, 0.9)}, LEFT),
        ({"ratings": (0.9, 0.1, 0.6), "alike": True}, LEFT),
        ({"ratings": (0.1, 0.9, 0.2)}, BOTH),
        ({"ratings": (0.9, 0.1, 0.6), "face": HEAD}, HEAD),
        ({"ratings": (0.1, 0.9, 0.2), "face": np.s_[104:136, 64:96]}, SPOT),
    ],
    ids=["whole", "part", "twin", "detail", "face", "hat"],
)
def test_the_likeliest_reading_comes_first(monkeypatch, scene, expected):
    first, *others = (x > 0 for x in meant(monkeypatch, **scene))
    wanted = drawn(expected) > 0
    assert (first & wanted).sum() / (first | wanted).sum() > 0.9
    assert len(others) >= 2
