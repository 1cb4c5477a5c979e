"""Classical item statistics, which need no model."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.pairs import pair_sums
from pyirt.data.responses import as_responses, item_index
from pyirt.data.variables import person_groups, person_weights
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.of_model import noted
from pyirt.diagnostics.pairs import MOST_PAIRED
from pyirt.errors import DataError
from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

OVERALL = (
    "N.complete",
    "N",
    "mean_total.score",
    "sd_total.score",
    "ave.r",
    "sd.r",
    "alpha",
    "SEM.alpha",
)
BY_ITEM = ("N", "K", "mean", "sd", "total.r", "total.r_if_rm", "alpha_if_rm")


class Statistics(NamedTuple):
    overall: Mapping[str, Any]
    by_item: Mapping[str, Floats]
    shares: Floats  # (items, categories + 1); the last is that of no answer


# From a cohort in which every item has answers, and the (items, categories) codes.
Describer = Callable[[Cohort, Floats], Statistics]


class ItemStats(NamedTuple):
    """The three tables of mirt's `itemstats`."""

    overall: "pd.DataFrame"
    itemstats: "pd.DataFrame"
    proportions: "pd.DataFrame"


def _alpha(n_items: int, item_variance: Any, total_variance: Any) -> Any:
    factor = n_items / (n_items - 1) if n_items > 1 else np.nan
    return factor * (1 - item_variance / np.where(total_variance > 0, total_variance, np.nan))


def _spread(tally: Floats, codes: Floats) -> tuple[Floats, Floats]:
    """Each item's mean and variance."""
    sizes = tally.sum(axis=1)
    means = (tally * codes).sum(axis=1) / sizes
    return means, (tally * (codes - means[:, None]) ** 2).sum(axis=1) / (sizes - 1)


def _lacking_one(cohort: Cohort) -> Iterator[tuple[int, Cohort]]:
    """Each item, and those who answered all but that one: they count for alpha without it."""
    n_items = cohort.answers.n_items
    nearly = cohort.where(cohort.answers.counts == n_items - 1)
    numbers = nearly.answers.items.reshape(-1, n_items - 1).sum(axis=1, dtype=np.int64)
    lacked = n_items * (n_items - 1) // 2 - numbers
    for item in np.unique(lacked).tolist():
        yield item, nearly.where(lacked == item)


def _describe(cohort: Cohort, codes: Floats) -> Statistics:
    answers, (n_items, n_codes), n = cohort.answers, codes.shape, cohort.weights.sum()
    tally = answers.tally(n_codes, cohort.weights)
    means, variances = _spread(tally, codes)
    correlations = np.empty(0)
    if n_items <= MOST_PAIRED:
        sums = pair_sums(answers, _in_codes(answers, codes), cohort.weights)
        correlations = sums.correlations[np.tril_indices(n_items, -1)]
        correlations = correlations[~np.isnan(correlations)]
    mean_r = correlations.sum() / np.float64(correlations.size)

    complete = cohort.where(answers.counts == n_items)
    weights, totals = complete.weights, complete.answers.sum_by_person(codes)
    degrees = weights.sum() - 1 if weights.sum() > 1 else np.nan
    mean_total = weights @ totals / weights.sum()
    total_variance = weights @ (totals - mean_total) ** 2 / degrees
    whole = tally if complete is cohort else complete.answers.tally(n_codes, weights)
    own, given = _spread(whole, codes)[1], complete.answers.codes.reshape(-1, n_items)
    by_total = complete.answers.tally(n_codes, weights * (totals - mean_total))
    with_total = (by_total * codes).sum(axis=1) / degrees
    rest_variance = total_variance - 2 * with_total + own
    rest_variance = np.where(rest_variance > 1e-12 * total_variance, rest_variance, np.nan)
    varies = np.where(own > 0, own, np.nan)
    alpha = _alpha(n_items, own.sum(), total_variance)
    alphas_without = _alpha(n_items - 1, own.sum() - own, rest_variance)
    for item, lacking in _lacking_one(cohort):
        rest = np.append(totals - codes[item, given[:, item]], lacking.answers.sum_by_person(codes))
        counts, tally_of_rest = (
            np.append(weights, lacking.weights),
            whole + lacking.answers.tally(n_codes, lacking.weights),
        )
        spread = _spread(counts[None], rest[None])[1].item()
        others = np.delete(_spread(tally_of_rest, codes)[1], item).sum()
        alphas_without[item] = _alpha(n_items - 1, others, spread)
    overall = (
        weights.sum(),
        n,
        mean_total,
        np.sqrt(total_variance),
        mean_r,
        np.sqrt(((correlations - mean_r) ** 2).sum() / np.float64(max(correlations.size - 1, 0))),
        alpha,
        np.sqrt(total_variance * (1 - alpha)),
    )
    by_item = (
        tally.sum(axis=1),
        (tally > 0).sum(axis=1),
        means,
        np.sqrt(variances),
        with_total / np.sqrt(varies * total_variance),
        (with_total - own) / np.sqrt(varies * rest_variance),
        alphas_without,
    )
    return Statistics(
        dict(zip(OVERALL, overall, strict=True)),
        dict(zip(BY_ITEM, by_item, strict=True)),
        np.column_stack([tally, n - tally.sum(axis=1)]) / n,
    )


def _in_codes(answers: Answers, codes: Floats) -> Floats:
    """(answers,): each in the user's code."""
    if (codes == codes[0]).all():
        return np.asarray(codes[0].take(answers.codes))
    return np.asarray(codes[answers.items, answers.codes])


def tabulate(data: Any, group: Any, freq_weights: Any, describe: Describer) -> ItemStats:
    import pandas as pd

    responses = as_responses(data)
    answers, persons, n_items = responses.answers, responses.persons, responses.shape[1]
    weights = np.ones(answers.n_persons)
    if freq_weights is not None:
        weights = person_weights(freq_weights, persons, "freq_weights", whole=True)
    codes: Floats = np.zeros(responses.tally.shape)
    exists = np.arange(codes.shape[1]) < np.array(list(map(len, responses.categories)))[:, None]
    codes[exists] = [code for categories in responses.categories for code in categories]
    levels, columns = np.unique(codes[exists], return_inverse=True)

    parts: list[tuple[Ints | slice, Answers]] = [(slice(None), answers)]
    rows, index = pd.Index([""]), item_index(responses.items)
    if group is not None:
        group_of, labels = person_groups(group, persons, "group")
        parts, rows = answers.by_group(group_of, len(labels)), pd.Index(labels, name="group")
        index = pd.MultiIndex.from_product([rows, index])
    overall, by_item = (
        np.empty((len(parts), len(OVERALL))),
        np.full((len(parts), n_items, len(BY_ITEM)), np.nan),
    )
    shares = np.zeros((len(parts), n_items, levels.size + 1))
    for number, (places, given) in enumerate(parts):
        cohort = Cohort(number, np.arange(weights.size)[places], given, weights[places], False)
        cohort = cohort.where(cohort.weights > 0)
        if not cohort.answers.codes.size or (seen := cohort.item_sizes > 0).sum() < 2:
            place = "" if group is None else f" in group {rows[number]!r}"
            raise DataError(f"Fewer than two items have answers{place}. Add items or persons.")
        with np.errstate(divide="ignore", invalid="ignore"):
            found = describe(cohort._replace(answers=cohort.answers.of_items(seen)), codes[seen])
        overall[number] = [np.asarray(found.overall[name]).item() for name in OVERALL]
        by_item[number, seen] = np.column_stack([found.by_item[name] for name in BY_ITEM])
        by_item[number, ~seen, :2] = 0
        of_items = np.tile(np.append(np.zeros(codes.shape[1]), 1), (n_items, 1))
        of_items[seen] = found.shares
        shares[number, np.nonzero(exists)[0], columns] = of_items[:, :-1][exists]
        shares[number, :, -1] = of_items[:, -1]

    notes = []
    if (overall[:, 0] < overall[:, 1]).any():
        notes.append(
            "Total scores, their correlations and alpha use the N.complete persons who answered "
            "every item. For booklets, pass the booklet as group=."
        )
    if n_items > MOST_PAIRED:
        notes.append(f"ave.r and sd.r are left out beyond {MOST_PAIRED:,} items.")
    names = [*levels.astype(int).tolist(), "NA"][: levels.size + bool(shares[..., -1].any())]
    return ItemStats(
        noted(pd.DataFrame(overall, rows, list(OVERALL)), notes),
        noted(pd.DataFrame(by_item.reshape(len(index), -1), index, list(BY_ITEM)), notes),
        pd.DataFrame(shares.reshape(len(index), -1)[:, : len(names)], index, names),
    )


def itemstats(data: Any, group: Any = None, *, freq_weights: Any = None) -> ItemStats:
    """Means, item-total correlations, coefficient alpha and the share of each code.

    Parameters
    ----------
    data
        Persons by items, as for `mirt`. The statistics are of your own codes.
    group
        Each person's group or booklet. Each is described apart, on the items that it answered.
    freq_weights
        Counts of repeated rows.
    """
    return tabulate(data, group, freq_weights, _describe)
