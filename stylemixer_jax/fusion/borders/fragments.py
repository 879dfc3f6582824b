"""Gathers pixels into fragments that no edge crosses, so that a cut has fewer nodes to label."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse import csgraph

# Each round makes the fragments about four times as large.
ROUNDS = 3


def fragments(
    prices: Float[np.ndarray, "2 height width"],
) -> tuple[Int[np.ndarray, "height width"], sparse.coo_array]:
    """Each pixel's fragment, and the price of the whole border between each two fragments.

    `prices` are for parting a pixel from the one below it, and from the one to its right.
    """
    owners = np.arange(prices[0].size, dtype=np.int32).reshape(prices[0].shape)
    first, second = np.append(owners[:-1], owners[:, :-1]), np.append(owners[1:], owners[:, 1:])
    # The imaginary part adds up to the border's length.
    borders = np.append(prices[0, :-1], prices[1, :, :-1]) + 1j
    count = owners.size
    for _ in range(ROUNDS):
        count, groups = _join_closest(count, first, second, borders.real / borders.imag)
        owners, first, second = groups[owners], groups[first], groups[second]
        apart = first != second
        ends = np.minimum(first, second)[apart], np.maximum(first, second)[apart]
        links = sparse.csr_array((borders[apart], ends), shape=(count, count)).tocoo()
        borders, (first, second) = links.data, links.coords
    return owners, links.real


def _join_closest(
    count: int,
    first: Int[np.ndarray, " links"],
    second: Int[np.ndarray, " links"],
    closeness: Float[np.ndarray, " links"],
) -> tuple[int, Int[np.ndarray, " nodes"]]:
    """A step of Borůvka's algorithm: every node joins its closest neighbour."""
    # Chance breaks ties, or a plain area would become one fragment.
    closeness = closeness + 1e-6 * np.random.default_rng(0).random(len(closeness))
    best = np.zeros(count)
    np.maximum.at(best, first, closeness)
    np.maximum.at(best, second, closeness)
    (kept,) = np.nonzero((closeness == best[first]) | (closeness == best[second]))
    graph = sparse.csr_array((closeness[kept], (first[kept], second[kept])), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)
