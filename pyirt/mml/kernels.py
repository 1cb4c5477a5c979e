"""The E-step. These kernels see category probabilities, branches and weights, and no item type.

`table` is (branches, nodes): the likelihood of each branch's answers. `scratch` is (2, nodes).
A person's likelihood is a product of table rows, so nothing here calls `exp`.
"""

import numpy as np

from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.lanes import (
    WIDTH,
    Lanes,
    exponent,
    largest,
    load,
    mantissa,
    maximum,
    minimum,
    power_of_two,
    smallest,
    splat,
    store,
    total,
)

_SAFE_POWER = 830  # a product may fall by 2**830 and still leave room for the prior
_FLOOR = 2.0**-_SAFE_POWER


@kernel
def tabulate(branches: Ints, probabilities: Floats, table: Floats) -> int:
    """Fill `table`, and return how many of its rows can be multiplied without underflow."""
    n_nodes = table.shape[1]
    lowest = splat(0.5)
    for lane in range(0, n_nodes, WIDTH):
        store(table, lane, splat(1.0))
    for branch in range(1, len(branches)):
        parent, answer = branches[branch, 0] * n_nodes, branches[branch, 1] * n_nodes
        for lane in range(0, n_nodes, WIDTH):
            product = load(table, parent + lane) * load(probabilities, answer + lane)
            product = maximum(product, splat(_FLOOR))
            store(table, branch * n_nodes + lane, product)
            lowest = minimum(lowest, product)
    return int(_SAFE_POWER / -smallest(exponent(lowest)))


@inlined
def _times_rows(
    product: Lanes, table: Floats, leaves: Ints, first: int, last: int, lane: int
) -> Lanes:
    for leaf in range(np.uint64(first), np.uint64(last)):
        product = product * load(table, leaves[leaf] * table.shape[1] + lane)
    return product


@inlined
def _posterior(
    leaves: Ints, first: int, last: int, table: Floats, run: int, prior: Floats, scratch: Floats
) -> tuple[float, float]:
    """Write prior × likelihood / 2**power into `scratch[0]`; return its sum, and the power."""
    n_nodes = prior.size
    mass = splat(0.0)
    if last - first <= run:
        for lane in range(0, n_nodes, WIDTH):
            density = _times_rows(load(prior, lane), table, leaves, first, last, lane)
            store(scratch, lane, density)
            mass = mass + density
        return total(mass), 0.0
    # A long test. Each node keeps its own power of two, so one that trails can still win.
    highest = splat(-np.inf)
    for lane in range(0, n_nodes, WIDTH):
        density, power = splat(1.0), exponent(load(prior, lane))
        for start in range(first, last, run):
            density = _times_rows(density, table, leaves, start, min(start + run, last), lane)
            density, power = mantissa(density), power + exponent(density)
        store(scratch, lane, density * mantissa(load(prior, lane)))
        store(scratch, n_nodes + lane, power)
        highest = maximum(highest, power)
    top = largest(highest)
    for lane in range(0, n_nodes, WIDTH):
        density = load(scratch, lane) * power_of_two(load(scratch, n_nodes + lane) - splat(top))
        store(scratch, lane, density)
        mass = mass + density
    return total(mass), top


@inlined
def _add_row(target: Floats, row: int, source: Floats, source_row: int, n_nodes: int) -> None:
    for lane in range(0, n_nodes, WIDTH):
        at = row * n_nodes + lane
        store(target, at, load(target, at) + load(source, source_row * n_nodes + lane))


@inlined
def _dot(x: Floats, row: int, y: Floats, y_row: int, n_nodes: int) -> float:
    result = splat(0.0)
    for lane in range(0, n_nodes, WIDTH):
        result = result + load(x, row * n_nodes + lane) * load(y, y_row * n_nodes + lane)
    return float(total(result))


@kernel
def expected_counts(
    persons: Ints,
    weights: Floats,
    offsets: Ints,
    leaves: Ints,
    branches: Ints,
    table: Floats,
    run: int,
    prior: Floats,
    scratch: Floats,
    reached: Floats,
    masses: Floats,
    counts: Floats,
) -> float:
    """Add the posteriors of `persons` to the (answers, nodes) `counts` of what they answered.

    The k-th person's marginal likelihood is `masses[k]` times a power of two; the weighted sum
    of those powers is returned. `reached` is scratch space in the shape of `table`.
    """
    n_nodes = prior.size
    for at in range(0, reached.size, WIDTH):
        store(reached, at, splat(0.0))
    powers = 0.0
    for k in range(persons.size):
        person = persons[k]
        first, last = offsets[person], offsets[person + 1]
        masses[k], power = _posterior(leaves, first, last, table, run, prior, scratch)
        powers += weights[person] * power
        scale = splat(weights[person] / masses[k])
        for lane in range(0, n_nodes, WIDTH):
            share = load(scratch, lane) * scale
            store(reached, lane, load(reached, lane) + share)
            for leaf in range(np.uint64(first), np.uint64(last)):
                at = leaves[leaf] * n_nodes + lane
                store(reached, at, load(reached, at) + share)
    for branch in range(len(branches) - 1, 0, -1):
        _add_row(counts, branches[branch, 1], reached, branch, n_nodes)
        if branches[branch, 0]:
            _add_row(reached, branches[branch, 0], reached, branch, n_nodes)
    return powers


@kernel
def posterior_means(
    offsets: Ints,
    leaves: Ints,
    table: Floats,
    run: int,
    prior: Floats,
    scratch: Floats,
    functions: Floats,
    means: Floats,
) -> None:
    """Write each person's posterior mean of the (functions, nodes) `functions`."""
    for person in range(len(means)):
        first, last = offsets[person], offsets[person + 1]
        scale = 1.0 / _posterior(leaves, first, last, table, run, prior, scratch)[0]
        for function in range(len(functions)):
            means[person, function] = scale * _dot(scratch, 0, functions, function, prior.size)


@kernel
def contract(counts: Floats, scores: Floats, places: Ints, gradient: Floats, pull: Floats) -> None:
    """Add Σ counts × scores into `gradient[places]`, and the same for theta into `pull` by node."""
    n_items, width, n_categories, n_nodes = scores.shape
    size = n_categories * n_nodes
    for item in range(n_items):
        for parameter in range(1, width):
            place = places[item, parameter - 1]
            if place >= 0:
                gradient[place] += _dot(counts, item, scores, item * width + parameter, size)
        for at in range(0, size, WIDTH):
            product = load(counts, item * size + at) * load(scores, item * width * size + at)
            store(pull, at % n_nodes, load(pull, at % n_nodes) + product)


@kernel
def score_products(
    offsets: Ints,
    leaves: Ints,
    table: Floats,
    run: int,
    prior: Floats,
    scratch: Floats,
    answer_offsets: Ints,
    items: Ints,
    codes: Ints,
    scores: Floats,
    latent_scores: Floats,
    weights: Floats,
    vector: Floats,
    columns: Ints,
    products: Floats,
) -> None:
    """Add weight × v v' to the upper triangle of `products`, for each row of `weights`.

    v is a person's posterior mean of the (items, parameters, categories, nodes) `scores` of the
    answers given, followed by that of the `latent_scores`. `vector` starts and ends as zeros.
    """
    n_items, width, n_categories, n_nodes = scores.shape
    for person in range(weights.shape[1]):
        first, last = offsets[person], offsets[person + 1]
        scale = 1.0 / _posterior(leaves, first, last, table, run, prior, scratch)[0]
        n_columns = 0
        for answer in range(answer_offsets[person], answer_offsets[person + 1]):
            for column in range(items[answer] * width, (items[answer] + 1) * width):
                row = column * n_categories + codes[answer]
                vector[column] = scale * _dot(scratch, 0, scores, row, n_nodes)
                columns[n_columns] = column
                n_columns += 1
        for row in range(len(latent_scores)):
            vector[n_items * width + row] = scale * _dot(scratch, 0, latent_scores, row, n_nodes)
            columns[n_columns] = n_items * width + row
            n_columns += 1
        for kind in range(len(weights)):
            for column in columns[:n_columns]:
                factor = splat(weights[kind, person] * vector[column])
                start = (kind * vector.size + column) * vector.size
                for lane in range(column - column % WIDTH, vector.size, WIDTH):
                    at = start + lane
                    store(products, at, load(products, at) + factor * load(vector, lane))
        for column in columns[:n_columns]:
            vector[column] = 0.0


@kernel
def pair_products(counts: Floats, scores: Floats, own_scores: Floats, products: Floats) -> None:
    """Add Σ counts × scores × own score to `products`, (own parameters, items × parameters)."""
    n_items, width, n_categories, n_nodes = scores.shape
    for own in range(len(own_scores)):
        for column in range(n_items * width):
            first_count, first_score = column // width * n_categories, column * n_categories
            result = splat(0.0)
            for lane in range(0, n_nodes, WIDTH):
                factor = load(own_scores, own * n_nodes + lane)
                for category in range(n_categories):
                    count = load(counts, (first_count + category) * n_nodes + lane)
                    score = load(scores, (first_score + category) * n_nodes + lane)
                    result = result + factor * count * score
            products[own, column] += total(result)
