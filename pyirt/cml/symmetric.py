"""Elementary symmetric functions γ, and what conditional likelihood needs of them.

γ_r is proportional to the probability of sum score r at any one ability θ. Working with those
probabilities, nothing can overflow. Scores too improbable at θ = 0 to be represented are taken
in further bands, each at an ability that suits it.

Items may have any number of categories: `easiness[item, c]` is exp(−η_c), and 0 beyond the item's
`top` category. Row j of `forward` is the sum-score distribution of the first j items. Row j of
`backward` holds, for each partial score, Σ_r weight_r · P(the other items complete it to r) / P(r).
"""

import math

import numpy as np

from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel

_SMALLEST_IN_BAND = 1e-140


@inlined
def _tilt(easiness: Floats, items: Ints, theta: float, p: Floats) -> tuple[float, float]:
    """Write category probabilities at `theta`; return the log normaliser and the mean score."""
    log_normaliser, mean, ratio = 0.0, 0.0, math.exp(theta)
    for j in range(items.size):
        total, power = 0.0, 1.0
        for c in range(p.shape[1]):
            p[j, c] = easiness[items[j], c] * power
            total += p[j, c]
            power *= ratio
        for c in range(p.shape[1]):
            p[j, c] /= total
            mean += c * p[j, c]
        log_normaliser += math.log(total)
    return log_normaliser, mean


@inlined
def _add_item(before: Floats, length: int, p: Floats, top: int, after: Floats) -> None:
    """Convolve a distribution over `length` scores with one more item."""
    for s in range(length + top):
        after[s] = 0.0
    for c in range(top + 1):
        shifted = after[c:]
        for s in range(length):
            shifted[s] += p[c] * before[s]


@inlined
def _dot(x: Floats, y: Floats, length: int) -> float:
    result = 0.0
    for s in range(length):
        result += x[s] * y[s]
    return result


@kernel
def _add_information(
    items: Ints,
    top: Ints,
    p: Floats,
    forward: Floats,
    backward: Floats,
    given_score: Floats,
    spare: Floats,
    information: Floats,
) -> None:
    """Add Σ_r weight_r · Cov(category indicators | r) to the upper triangle of items."""
    k, length = items.size, 1
    for j in range(k):
        item = items[j]
        for c in range(1, top[item] + 1):
            alone = p[j, c] * _dot(forward[j], backward[j + 1, c:], length)
            information[item, c - 1, item, c - 1] += alone
        # The distribution of the items so far, without item j.
        without, n_scores = forward[j], length
        for m in range(j + 1, k):
            for both in range(2, top[item] + top[items[m]] + 1):
                rest = _dot(without, backward[m + 1, both:], n_scores)
                for c in range(max(1, both - top[items[m]]), min(top[item], both - 1) + 1):
                    joint = p[j, c] * p[m, both - c] * rest
                    information[item, c - 1, items[m], both - c - 1] += joint
            _add_item(without, n_scores, p[m], top[items[m]], spare[m % 2])
            without, n_scores = spare[m % 2], n_scores + top[items[m]]
        n_used = 0
        for r in range(n_scores + top[item]):
            if backward[k, r] > 0:
                scale = math.sqrt(backward[k, r] / forward[k, r])
                for c in range(1, top[item] + 1):
                    share = p[j, c] * without[r - c] if 0 <= r - c < n_scores else 0.0
                    given_score[j, c - 1, n_used] = share * scale
                n_used += 1
        for m in range(j + 1):
            for d in range(top[items[m]]):
                for c in range(top[item]):
                    product = _dot(given_score[m, d], given_score[j, c], n_used)
                    information[items[m], d, item, c] -= product
        length += top[item]


@kernel
def conditional_sums(
    easiness: Floats,
    top: Ints,
    item_offsets: Ints,
    booklet_items: Ints,
    score_offsets: Ints,
    score_weights: Floats,
    p: Floats,
    forward: Floats,
    backward: Floats,
    given_score: Floats,
    spare: Floats,
    expected: Floats,
    information: Floats,
) -> float:
    """Return Σ weight · log γ_r over booklets and scores, and add the expected category counts.

    The information is added too, unless that array is empty.
    """
    log_gammas = 0.0
    for booklet in range(item_offsets.size - 1):
        items = booklet_items[item_offsets[booklet] : item_offsets[booklet + 1]]
        k, n_scores = items.size, score_offsets[booklet + 1] - score_offsets[booklet]
        waiting = spare[2]
        for r in range(n_scores):
            waiting[r] = score_weights[score_offsets[booklet] + r]
        theta, aim = 0.0, -1
        while True:
            log_normaliser, _ = _tilt(easiness, items, theta, p)
            forward[0, 0], length = 1.0, 1
            for j in range(k):
                _add_item(forward[j], length, p[j], top[items[j]], forward[j + 1])
                length += top[items[j]]
            left_over = -1
            for r in range(n_scores):
                backward[k, r] = 0.0
                if waiting[r] > 0 and (forward[k, r] > _SMALLEST_IN_BAND or r == aim):
                    backward[k, r] = waiting[r] / forward[k, r]
                    log_gamma = math.log(forward[k, r]) + log_normaliser - r * theta
                    log_gammas += waiting[r] * log_gamma
                    waiting[r] = 0.0
                elif waiting[r] > 0:
                    left_over = r
            for j in range(k - 1, -1, -1):
                length -= top[items[j]]
                for s in range(length):
                    backward[j, s] = 0.0
                for c in range(top[items[j]] + 1):
                    later = backward[j + 1, c:]
                    expected[items[j], c] += p[j, c] * _dot(forward[j], later, length)
                    for s in range(length):
                        backward[j, s] += p[j, c] * later[s]
            if information.size:
                _add_information(items, top, p, forward, backward, given_score, spare, information)
            if left_over < 0:
                break
            theta, aim, half_width = 0.0, left_over, 16.0
            while half_width > 1e-3:
                theta += half_width if _tilt(easiness, items, theta, p)[1] < aim else -half_width
                half_width /= 2
    return log_gammas


def work_space(
    n_items: int, n_categories: int, n_scores: int
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """`p`, `forward`, `backward`, `given_score` and `spare`, for booklets up to this size."""
    return (
        np.empty((n_items, n_categories)),
        np.empty((n_items + 1, n_scores)),
        np.empty((n_items + 1, n_scores)),
        np.empty((n_items, n_categories - 1, n_scores)),
        np.empty((3, n_scores)),
    )
