"""Labels the nodes of a graph by minimum cuts (Boykov, Veksler and Zabih, 2001)."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse import csgraph

# SciPy's flows are whole numbers. Costs are counted in this many steps to 1.
STEPS = 256


def expand(
    labels: Int[np.ndarray, " nodes"],
    costs: Float[np.ndarray, "nodes labels"],
    prices: sparse.coo_array,
    allowed: Bool[np.ndarray, "nodes labels"],
) -> Int[np.ndarray, " nodes"]:
    """Lets each label in turn take those of the nodes `allowed` to it that lower the total most.

    The total is every node's cost, and the price of every link between two labels.
    """
    labels, (first, second), nodes = labels.copy(), prices.coords, np.arange(len(labels))
    for label in range(costs.shape[1]):
        free = (labels != label) & allowed[:, label]
        both = free[first] & free[second]
        # What each link costs now, and if only its first or only its second node changes.
        now = prices.data * (labels[first] != labels[second])
        first_alone, second_alone = (prices.data * (labels[x] != label) for x in (second, first))
        change = np.where(free, costs[:, label] - costs[nodes, labels], 0)
        change += np.bincount(first, first_alone - now, len(nodes))
        change += np.bincount(second, np.where(both, -first_alone, second_alone - now), len(nodes))
        index = np.cumsum(free) - 1
        links = (first_alone + second_alone - now)[both], index[first[both]], index[second[both]]
        labels[nodes[free][_cheapest_set(change[free], *links)]] = label
    return labels


def _cheapest_set(
    change: Float[np.ndarray, " nodes"],
    price: Float[np.ndarray, " links"],
    first: Int[np.ndarray, " links"],
    second: Int[np.ndarray, " links"],
) -> Bool[np.ndarray, " nodes"]:
    """Each node in the set costs its `change`, and each link into the set its `price`."""
    nodes, source, sink = np.arange(len(change)), len(change), len(change) + 1
    tails = np.concatenate([first, np.where(change > 0, source, nodes)])
    heads = np.concatenate([second, np.where(change > 0, nodes, sink)])
    capacities = np.rint(STEPS * np.concatenate([price, np.abs(change)])).astype(np.int32)
    graph = sparse.csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1))
    room = graph - csgraph.maximum_flow(graph, source, sink).flow
    return np.isin(
        nodes, csgraph.breadth_first_order((room > 0).T, sink, return_predecessors=False)
    )
