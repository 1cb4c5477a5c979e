"""The E-step. These kernels see category probabilities, branches and weights, and no item type.

A person's likelihood is a product of table rows, so an ordinary test needs no `exp`. Kernels that
need posteriors take one `State`, as `Posteriors` builds it.
"""

import math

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
STENCIL = 12  # nodes under the polynomial that interpolates a log posterior
MOST_PARTS = 256  # into which a gap between nodes is cut
_NEGLIGIBLE = 36.0  # below the peak of a log posterior
_SD_IN_NODES = 1.2  # from which the trapezoid rule errs by under 1e-12
_SD_IN_DRAWN_PARTS = 16.0
_ROOT_TWO_PI = math.sqrt(2 * math.pi)

State = tuple[
    Ints,  # offsets (persons + 1,) into leaves
    Ints,  # leaves
    Floats,  # table (branches, nodes): the likelihood of each branch's answers
    int,  # how many rows of the table can be multiplied without underflow
    Floats,  # scratch (3, nodes): the posterior, its logs or powers of two, and the prior
    Floats,  # z (nodes that are not padding,), in standard deviations
    Floats,  # shifts (3, persons or 0): the prior's mean z, then as output its log mass and E[z]
    Floats,  # stencils (MOST_PARTS or 0, STENCIL): interpolation weights at each part of a gap
    Floats,  # parts: scratch for a subdivided posterior
]


@kernel
def tabulate(branches: Ints, probabilities: Floats, first: int, table: Floats) -> int:
    """Fill `table` from node `first` on; return how many rows multiply without underflow."""
    n_nodes = table.shape[1]
    lowest = splat(0.5)
    for lane in range(0, n_nodes, WIDTH):
        store(table, lane, splat(1.0))
    for branch in range(1, len(branches)):
        parent, answer = (
            branches[branch, 0] * n_nodes,
            first + branches[branch, 1] * probabilities.shape[2],
        )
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


@kernel
def _shift_prior(z: Floats, shift: float, scratch: Floats) -> float:
    """Write normal weights around `shift` that sum to 1; return the log mass that the nodes hold.

    Ratios of neighbouring weights fall geometrically from the peak, which saves an `exp` each.
    """
    prior, spacing = scratch[2], z[1] - z[0]
    peak = int(min(max((shift - z[0]) / spacing + 0.5, 0.0), z.size - 1.0))
    gap, decay = z[peak] - shift, math.exp(-spacing * spacing)
    prior[peak] = mass = 1.0
    for side in (-1, 1):
        weight, ratio = 1.0, math.exp(-side * gap * spacing - spacing * spacing / 2)
        for node in range(peak + side, z.size if side > 0 else -1, side):
            weight = weight * ratio if weight > _FLOOR else 0.0
            prior[node], mass, ratio = weight, mass + weight, ratio * decay
    for lane in range(0, prior.size, WIDTH):
        store(prior, lane, load(prior, lane) * splat(1 / mass))
    return float(math.log(mass * spacing / _ROOT_TWO_PI) - gap * gap / 2)


@kernel
def _subdivide(
    logs: Floats, n_nodes: int, least_sd: float, stencils: Floats, parts: Floats
) -> tuple[int, int, int, float]:
    """Interpolate a log posterior onto points close enough for its SD to span `least_sd`.

    It is as smooth as the item curves, however sharp the posterior. Writes the densities into
    `parts`, less a returned log scale. Also returns the first and last node that they span, and
    the parts in each gap: 1 if there is no need, or no room before the edge.
    """
    peak, side = 0, STENCIL // 2
    for node in range(n_nodes):
        peak = node if logs[node] > logs[peak] else peak
    first, last = peak, peak
    for node in range(n_nodes):
        if logs[node] > logs[peak] - _NEGLIGIBLE:
            first, last = min(first, node - 1), max(last, node + 1)
    if first < side or last >= n_nodes - side:
        return first, last, 1, 0.0
    precision, n_parts = 2 * logs[peak] - logs[peak - 1] - logs[peak + 1], 1
    while n_parts < MOST_PARTS and n_parts**2 < least_sd**2 * precision:
        n_parts *= 2
    if n_parts == 1:
        return first, last, 1, 0.0
    highest = logs[peak]
    for at in range((last - first) * n_parts):
        start, weights = first + at // n_parts - side + 1, at % n_parts * (MOST_PARTS // n_parts)
        parts[at] = 0.0
        for k in range(STENCIL):
            parts[at] += stencils[weights, k] * logs[start + k]
        highest = max(highest, parts[at])
    for at in range((last - first) * n_parts):
        parts[at] = math.exp(parts[at] - highest)
    return first, last, n_parts, highest


@kernel
def _sharpen(scratch: Floats, n_nodes: int, stencils: Floats, parts: Floats) -> tuple[float, float]:
    """Integrate a posterior that is sharper than the grid. Returns 0 for one that is not.

    From mantissas and powers of two, to the signed weights on the nodes that give the posterior
    mean of any smooth function. Returns their sum, and the power of two that scales them.
    """
    logs = parts[-n_nodes:]
    for node in range(n_nodes):
        logs[node] = math.log(scratch[0, node]) + math.log(2.0) * scratch[1, node]
    first, last, n_parts, scale = _subdivide(logs, n_nodes, _SD_IN_NODES, stencils, parts)
    if n_parts == 1:
        return 0.0, 0.0
    mass = 0.0
    for node in range(scratch.shape[1]):
        scratch[0, node] = 0.0
    for at in range((last - first) * n_parts):
        start = first + at // n_parts - STENCIL // 2 + 1
        mass += parts[at] / n_parts
        for k in range(STENCIL):
            weight = stencils[at % n_parts * (MOST_PARTS // n_parts), k]
            scratch[0, start + k] += weight * parts[at] / n_parts
    return mass, scale / math.log(2.0)


@kernel
def _long_product(state: State, person: int) -> float:
    """Write prior × likelihood as mantissas and powers of two, and return the highest power.

    Each node keeps its own power, so one that trails can still win.
    """
    offsets, leaves, table, run, scratch = state[:5]
    n_nodes, last, highest = table.shape[1], offsets[person + 1], splat(-np.inf)
    for lane in range(0, n_nodes, WIDTH):
        store(scratch, lane, splat(1.0))
        store(scratch, n_nodes + lane, exponent(load(scratch, 2 * n_nodes + lane)))
    for start in range(offsets[person], last, run):
        for lane in range(0, n_nodes, WIDTH):
            stop = min(start + run, last)
            density = _times_rows(load(scratch, lane), table, leaves, start, stop, lane)
            store(scratch, lane, mantissa(density))
            store(scratch, n_nodes + lane, load(scratch, n_nodes + lane) + exponent(density))
    for lane in range(0, n_nodes, WIDTH):
        store(scratch, lane, load(scratch, lane) * mantissa(load(scratch, 2 * n_nodes + lane)))
        highest = maximum(highest, load(scratch, n_nodes + lane))
    return float(largest(highest))


@kernel
def _unusual_posterior(state: State, person: int) -> tuple[float, float]:
    """`_posterior` for a long test, or a prior of the person's own."""
    offsets, leaves, table, run, scratch, z, shifts, stencils, parts = state
    n_nodes, first, last = table.shape[1], offsets[person], offsets[person + 1]
    if shifts.size:
        shifts[1, person] = _shift_prior(z, shifts[0, person], scratch)
    mass, power = 0.0, 0.0
    if last - first <= run:
        mass = _short_product(leaves, first, last, table, scratch)
    else:
        top = _long_product(state, person)
        if stencils.size:
            mass, power = _sharpen(scratch, z.size, stencils, parts)
        if not mass:
            for lane in range(0, n_nodes, WIDTH):
                scale = power_of_two(load(scratch, n_nodes + lane) - splat(top))
                store(scratch, lane, load(scratch, lane) * scale)
                mass += total(load(scratch, lane))
            power = top
    if shifts.size:
        moment = 0.0
        for node in range(z.size):
            moment += scratch[0, node] * z[node]
        shifts[2, person] = moment / mass
    return mass, power


@inlined
def _short_product(leaves: Ints, first: int, last: int, table: Floats, scratch: Floats) -> float:
    n_nodes, mass = table.shape[1], splat(0.0)
    for lane in range(0, n_nodes, WIDTH):
        density = _times_rows(load(scratch, 2 * n_nodes + lane), table, leaves, first, last, lane)
        store(scratch, lane, density)
        mass = mass + density
    return float(total(mass))


@inlined
def _posterior(state: State, person: int) -> tuple[float, float]:
    """Write prior × likelihood / 2**power into `scratch[0]`; return its sum, and the power."""
    offsets, leaves, table, run, scratch, _, shifts = state[:7]
    first, last = offsets[person], offsets[person + 1]
    if last - first > run or shifts.size:
        return _unusual_posterior(state, person)
    return _short_product(leaves, first, last, table, scratch), 0.0


@kernel
def fold(branches: Ints, reached: Floats, first: int | np.int64, counts: Floats) -> None:
    """Hand what `reached` each branch to its parent, and to `counts` from node `first` on."""
    n_nodes = reached.shape[1]
    for branch in range(len(branches) - 1, 0, -1):
        parent, answer = (
            branches[branch, 0] * n_nodes,
            first + branches[branch, 1] * counts.shape[2],
        )
        for lane in range(0, n_nodes, WIDTH):
            share = load(reached, branch * n_nodes + lane)
            store(counts, answer + lane, load(counts, answer + lane) + share)
            if parent:
                store(reached, parent + lane, load(reached, parent + lane) + share)


@inlined
def _dot(x: Floats, row: int, y: Floats, y_row: int, n_nodes: int) -> float:
    result = splat(0.0)
    for lane in range(0, n_nodes, WIDTH):
        result = result + load(x, row * n_nodes + lane) * load(y, y_row * n_nodes + lane)
    return float(total(result))


@kernel
def expected_counts(
    state: State,
    persons: Ints,
    weights: Floats,
    branches: Ints,
    reached: Floats,
    masses: Floats,
    counts: Floats,
) -> float:
    """Add the posteriors of `persons` to the (answers, nodes) `counts` of what they answered.

    The k-th person's marginal likelihood is `masses[k]` times a power of two; the weighted sum
    of those powers is returned. `reached` is scratch space in the shape of `table`.
    """
    offsets, leaves, scratch, n_nodes = state[0], state[1], state[4], reached.shape[1]
    for at in range(0, reached.size, WIDTH):
        store(reached, at, splat(0.0))
    powers = 0.0
    for k in range(persons.size):
        person = persons[k]
        first, last = offsets[person], offsets[person + 1]
        masses[k], power = _posterior(state, person)
        powers += weights[person] * power
        scale = splat(weights[person] / masses[k])
        for lane in range(0, n_nodes, WIDTH):
            share = load(scratch, lane) * scale
            if power and not largest(share * share):
                continue  # most nodes, in a long test
            store(reached, lane, load(reached, lane) + share)
            for leaf in range(np.uint64(first), np.uint64(last)):
                at = leaves[leaf] * n_nodes + lane
                store(reached, at, load(reached, at) + share)
    fold(branches, reached, np.int64(0), counts)
    return powers


@kernel
def posterior_means(state: State, functions: Floats, means: Floats) -> None:
    """Write each person's posterior mean of the (functions, nodes) `functions`."""
    scratch, n_nodes = state[4], functions.shape[1]
    for person in range(len(means)):
        scale = 1.0 / _posterior(state, person)[0]
        for function in range(len(functions)):
            means[person, function] = scale * _dot(scratch, 0, functions, function, n_nodes)


@kernel
def draw(state: State, uniforms: Floats, places: Floats) -> None:
    """Turn (persons, draws) `uniforms` into posterior quantiles, as fractional node numbers.

    Without stencils the prior is a histogram, and they are whole numbers.
    """
    scratch, z, shifts, stencils, parts = state[4:]
    logs = parts[-z.size :]
    for person in range(len(places)):
        if shifts.size:
            _shift_prior(z, shifts[0, person], scratch)
        top = _long_product(state, person)
        for node in range(z.size):
            logs[node] = math.log(scratch[0, node]) + math.log(2.0) * (scratch[1, node] - top)
        first, last, n_parts = 0, 0, 1
        if stencils.size:
            first, last, n_parts, _ = _subdivide(logs, z.size, _SD_IN_DRAWN_PARTS, stencils, parts)
        if n_parts == 1:
            first, last = 0, z.size
            for node in range(z.size):
                parts[node] = math.exp(logs[node])
        n = (last - first) * n_parts
        for at in range(1, n):
            parts[at] += parts[at - 1]
        for k in range(places.shape[1]):
            target, low, high = uniforms[person, k] * parts[n - 1], -1, n - 1
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if parts[middle] <= target else (low, middle)
            below = parts[low] if low >= 0 else 0.0
            within = (target - below) / (parts[high] - below) - 0.5 if stencils.size else 0.0
            places[person, k] = first + (high + within) / n_parts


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
def person_scores(
    state: State,
    start: int,
    answers: tuple[Ints, Ints, Ints],
    scores: Floats,
    places: Ints,
    sums: Floats,
) -> None:
    """For persons from `start`, add the posterior mean of their answers' `scores` into `sums`.

    `scores` is (items, parameters, categories, nodes), and `places` gives each parameter's column.
    """
    (offsets, items, codes), scratch = answers, state[4]
    width, n_categories, n_nodes = scores.shape[1:]
    for k in range(len(sums)):
        scale = 1.0 / _posterior(state, start + k)[0]
        for answer in range(offsets[start + k], offsets[start + k + 1]):
            for parameter in range(width):
                place = places[items[answer], parameter]
                if place >= 0:
                    row = (items[answer] * width + parameter) * n_categories + codes[answer]
                    sums[k, place] += scale * _dot(scratch, 0, scores, row, n_nodes)


@kernel
def score_products(
    state: State,
    answers: tuple[Ints, Ints, Ints],
    scores: Floats,
    latent_scores: Floats,
    weights: Floats,
    vector: Floats,
    columns: Ints,
    products: Floats,
) -> None:
    """Add weight × v v' to the upper triangle of `products`.

    v is a person's posterior mean of the (items, parameters, categories, nodes) `scores` of the
    answers given, followed by that of the `latent_scores`. `vector` starts and ends as zeros.
    """
    (offsets, items, codes), scratch = answers, state[4]
    n_items, width, n_categories, n_nodes = scores.shape
    for person in range(weights.size):
        scale = 1.0 / _posterior(state, person)[0]
        n_columns = 0
        for answer in range(offsets[person], offsets[person + 1]):
            for column in range(items[answer] * width, (items[answer] + 1) * width):
                row = column * n_categories + codes[answer]
                vector[column] = scale * _dot(scratch, 0, scores, row, n_nodes)
                columns[n_columns] = column
                n_columns += 1
        for row in range(len(latent_scores)):
            vector[n_items * width + row] = scale * _dot(scratch, 0, latent_scores, row, n_nodes)
            columns[n_columns] = n_items * width + row
            n_columns += 1
        for column in columns[:n_columns]:
            factor = splat(weights[person] * vector[column])
            for lane in range(column - column % WIDTH, vector.size, WIDTH):
                at = column * vector.size + lane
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
