"""Checks where the semantic matcher puts paintings, and what each of its terms is worth.

python -m benchmarks.placement [--ablate]

docs/method.md explains the columns. Without arguments, it runs on the bundled examples.
"""

import argparse
import collections
import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.placement.cases import Case, Placement, collages, labelled
from stylemixer_jax import StyleMixer
from stylemixer_jax.cli.process import configure_process
from stylemixer_jax.fusion import clustering
from stylemixer_jax.fusion.borders import edges
from stylemixer_jax.fusion.semantic_matcher import SemanticMatcher, Tokens
from stylemixer_jax.fusion.tuning import Tuning
from stylemixer_jax.media.folders import find_pictures
from stylemixer_jax.pipeline.options import Options
from stylemixer_jax.pipeline.pictures import Prepared
from stylemixer_jax.pipeline.sizes import border_size
from stylemixer_jax.pipeline.stages import assign, encode
from stylemixer_jax.progress import progress
from stylemixer_jax.storage import EXAMPLES

# The value that switches each term off.
OFF = {
    "best_matches": 1,
    "centring": 0.0,
    "appearance": 0.0,
    "color": 0.0,
    "preference": 0.0,
    "texture": 0.0,
    "rare_color": 1e-6,
    "reach": 100.0,
    "region_place": 0.0,
    "region_blur": 0.0,
    "region_color": 0.0,
    "same_surface": 2.0,
    "seamless": 0.0,
    "dissent": 0.0,
    "style_confidence": 0.0,
    "style_color": 0.0,
    "style_tokens": 0.0,
    "style_area": 0.0,
    "style_cuts": 0,
    "speck": 0.0,
}
COLUMNS = ("Boxes", "Outlines", "Collages", "Surfaces")


class Placer:
    def __init__(self, tunings: Mapping[str, Tuning]) -> None:
        self._mixer, self._tunings = StyleMixer.from_pretrained(), tunings
        self._painting = _remembered(lambda x: self._tokens(self._mixer.encode_style(x)))

    def placements(self, case: Case) -> Iterator[tuple[str, Placement]]:
        photo, options = self._mixer.encode_photo(case.photo), Options()
        tokens, paintings = self._tokens(photo), list(map(self._painting, case.paintings))
        size = border_size(photo.canvas.size)
        k_means = clustering.Clustering(options.clusters, options.loc_weight, options.seed)
        # Most terms reach neither of the two slowest steps.
        with _remembering(clustering, "region_distances"), _remembering(edges, "fragments"):
            for name, tuning in self._tunings.items():
                matcher = SemanticMatcher(photo.canvas, size, tokens, paintings, tuning)
                yield name, assign.by_region(matcher, k_means).indices()

    def _tokens(self, x: Prepared) -> Tokens:
        return encode.tokenize(self._mixer.engine, x.canvas, x.opacity, x.token_side)


def table(cases: Iterable[Case], tunings: Mapping[str, Tuning]) -> Iterator[str]:
    placer, scores = Placer(tunings), collections.defaultdict(list)
    for case in progress(cases):
        for name, placement in placer.placements(case):
            for column, score in case.score(placement):
                scores[name, column].append(score)
    rows = [[name, *(_summary(scores[name, x]) for x in COLUMNS)] for name in tunings]
    for row in (["", *COLUMNS], ["---"] * (1 + len(COLUMNS)), *rows):
        yield f"| {' | '.join(row)} |"


def _summary(scores: list[bool | float]) -> str:
    if all(isinstance(x, bool) for x in scores):
        return f"{sum(scores)} of {len(scores)}"
    return f"{np.mean(scores):.1%}"


def _remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    """Unlike `functools.cache`, this takes arrays."""
    results = {}

    def remembered(*arguments: Any) -> Any:
        if (key := hash(pickle.dumps(arguments))) not in results:
            results[key] = function(*arguments)
        return results[key]

    return remembered


def _remembering(module: Any, name: str) -> Any:
    return mock.patch.object(module, name, _remembered(getattr(module, name)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    paths = functools.partial(parser.add_argument, type=Path, nargs="+", metavar="FOLDER")
    paths("--labels", default=[Path(__file__).parent / "examples"], help="each has a mixes.json")
    paths("--pictures", default=[], help="where the pictures are that the labels name")
    parser.add_argument("--artist", default=EXAMPLES / "paintings", help="a folder of paintings")
    parser.add_argument("--photos", default=EXAMPLES / "photos", help="a folder, for collages")
    parser.add_argument("--collages", type=int, default=6, help="how many to make")
    parser.add_argument("--ablate", action="store_true", help="also switch each term off in turn")
    args = parser.parse_args()

    tunings = {"Every term": Tuning()}
    if args.ablate:
        tunings |= {f"Without `{x}`": Tuning()._replace(**{x: off}) for x, off in OFF.items()}
    cases = itertools.chain(
        *(labelled(x, [EXAMPLES, *args.pictures], find_pictures(args.artist)) for x in args.labels),
        collages(find_pictures(args.photos), args.collages),
    )
    print(*table(list(cases), tunings), sep="\n")


if __name__ == "__main__":
    configure_process()
    main()
