"""The E-step on each person's own points, for any number of factors.

Items that measure one direction of z form a *site*. Their log curves are cubics on common cells,
so a person adds them up once, and then pays for each point by the site and not by the item.
"""

import math

import numpy as np

from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.lanes import (
    WIDTH,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
)

TERMS = 4  # of a cubic


@kernel
def _combine(factors: Floats, rows: Floats, start: float, result: Floats) -> None:
    """`result` = `start` + `factors` · `rows`"""
    for lane in range(0, result.size, WIDTH):
        value = splat(start)
        for row in range(factors.size):
            value = value + splat(factors[row]) * load(rows, row * result.size + lane)
        store(result, lane, value)


@kernel
def _project(vector: Floats, rows: Floats, sums: Floats) -> None:
    """`sums` += `rows` · `vector`"""
    for row in range(sums.size):
        value = splat(0.0)
        for lane in range(0, vector.size, WIDTH):
            value = value + load(vector, lane) * load(rows, row * vector.size + lane)
        sums[row] += total(value)


@inlined
def _window(places: Floats, n_cells: int) -> tuple[int, int]:
    """Keep `places` within the cells, and return the span of terms that they reach."""
    low, high = splat(np.inf), splat(0.0)
    for lane in range(0, places.size, WIDTH):
        place = minimum(maximum(load(places, lane), splat(0.0)), splat(n_cells - 1e-9))
        store(places, lane, place)
        low, high = minimum(low, place), maximum(high, place)
    return int(smallest(low)) * TERMS // WIDTH * WIDTH, (int(largest(high)) + 1) * TERMS


@kernel
def weigh(
    answers: tuple[Ints, Ints, Ints],
    rows: Ints,
    weights: Floats,
    centres: Floats,
    roots: Floats,
    points: Floats,
    site_of: Ints,
    directions: Floats,
    cubics: Floats,
    scratch: tuple[Floats, Floats, Floats, Floats, Ints],
    logliks: Floats,
    by_cubics: Floats,
    by_directions: Floats,
    moments: Floats,
    uniforms: Floats,
) -> None:
    """Write the log-likelihood of each of the `rows`, and fill any output that is not empty.

    A row names a person and a set of `points`: (sets, factors + 2, points), which are u, then 1,
    then the log of 1 over the density of u. The person's z is centre + root·u. A site's place in
    the cells is its direction·z from their middle. A person's answers come site by site.

    `moments` gains the posterior means of (u, 1)(u, 1)'. Each of `uniforms` becomes the number of
    a point drawn from the posterior.
    """
    (offsets, items, codes), (z, work, local, at_sites, visits) = answers, scratch
    (n_factors, n_points), length = z.shape, local.size
    shares, spare = work[0], work[1]
    for row in range(len(rows)):
        person, own = rows[row, 0], points[rows[row, 1]]
        log_scale = 0.0
        for factor in range(n_factors):
            _combine(roots[person, factor, : factor + 1], own, centres[person, factor], z[factor])
            log_scale += math.log(roots[person, factor, factor])
        for lane in range(0, n_points, WIDTH):
            height = load(own, (n_factors + 1) * n_points + lane)
            for factor in range(n_factors):
                value = load(z, factor * n_points + lane)
                height = height - splat(0.5) * value * value
            store(shares, lane, height)

        n_sites, last = 0, np.int64(offsets[person])
        while last < offsets[person + 1]:
            first, site = last, site_of[items[last]]
            places, slopes = at_sites[n_sites, 0], at_sites[n_sites, 1]
            _combine(directions[site], z, length / TERMS / 2, places)
            low, high = _window(places, length // TERMS)
            for lane in range(low, high, WIDTH):
                store(local, lane, splat(0.0))
            while last < offsets[person + 1] and site_of[items[last]] == site:
                start = (np.int64(items[last]) * cubics.shape[1] + codes[last]) * length
                for lane in range(low, high, WIDTH):
                    store(local, lane, load(local, lane) + load(cubics, start + lane))
                last += 1
            for point in range(np.uint64(n_points)):
                cell = np.int64(places[point])
                x, at = places[point] - cell, cell * TERMS
                third = local[np.uint64(at + 3)] * x
                second = third + local[np.uint64(at + 2)]
                linear = second * x + local[np.uint64(at + 1)]
                shares[point] += linear * x + local[np.uint64(at)]
                slopes[point] = (third + second) * x + linear
            visits[n_sites, 0], visits[n_sites, 1] = first, last
            visits[n_sites, 2], visits[n_sites, 3] = low, high
            n_sites += 1

        peak, mass = -np.inf, 0.0
        for lane in range(0, n_points, WIDTH):
            peak = max(peak, largest(load(shares, lane)))
        for point in range(n_points):
            shares[point] = math.exp(shares[point] - peak)
            mass += shares[point]
        logliks[row] = math.log(mass) + peak + log_scale
        for lane in range(0, n_points, WIDTH):
            store(shares, lane, load(shares, lane) * splat(weights[row] / mass))

        for factor in range(moments.shape[1]):
            for lane in range(0, n_points, WIDTH):
                store(spare, lane, load(shares, lane) * load(own, factor * n_points + lane))
            _project(spare, own, moments[person, factor, : factor + 1])
        if uniforms.size:
            point, left = 0, uniforms[row] * weights[row] - shares[0]
            while left > 0 and point < n_points - 1:
                point += 1
                left -= shares[point]
            uniforms[row] = point

        for visit in range(n_sites if by_cubics.size else 0):
            first, last, low, high = (
                visits[visit, 0],
                visits[visit, 1],
                visits[visit, 2],
                visits[visit, 3],
            )
            places, slopes = at_sites[visit, 0], at_sites[visit, 1]
            for lane in range(0, n_points, WIDTH):
                store(spare, lane, load(shares, lane) * load(slopes, lane))
            _project(spare, z, by_directions[site_of[items[first]]])
            for lane in range(low, high, WIDTH):
                store(local, lane, splat(0.0))
            for point in range(np.uint64(n_points)):
                cell = np.int64(places[point])
                x, term = places[point] - cell, shares[point]
                for power in range(TERMS):
                    local[np.uint64(cell * TERMS + power)] += term
                    term *= x
            for answer in range(first, last):
                start = (np.int64(items[answer]) * cubics.shape[1] + codes[answer]) * length
                for lane in range(low, high, WIDTH):
                    store(
                        by_cubics, start + lane, load(by_cubics, start + lane) + load(local, lane)
                    )
