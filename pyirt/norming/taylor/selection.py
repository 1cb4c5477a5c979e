"""Choose the terms: by cNORM's rules, going on to the next model if theirs is not monotone."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property

from pyirt.errors import ModelError, listing
from pyirt.norming.taylor.design import Design
from pyirt.norming.taylor.monotonicity import Monotonicity
from pyirt.norming.taylor.problem import TaylorProblem
from pyirt.norming.taylor.subsets import SubsetSearch

Subset = list[int]
_SIZES_AT_ONCE = 6
_USUAL_R2 = 0.99
_POOR_FIT = 2.0  # times the variance that another model leaves unexplained
_JUMPS = "This model is not monotone at some ages, so its norms jump there."
_PAPERS_SIZES = (4, 4), (3, 3), (5, 7), (8, 10), (11, 35)  # ranges that are searched together


class Selection:
    """cNORM screens a fit without weights, which is `unweighted`."""

    def __init__(
        self, problem: TaylorProblem, design: Design, unweighted: Design, monotone: Monotonicity
    ) -> None:
        self._problem, self._design, self._unweighted = problem, design, unweighted
        self._monotone, self._n = monotone, len(design.terms)
        self._best: dict[int, list[Subset]] = {}
        is_fixed = problem.terms or problem.predictors or problem.selection == "paper"
        self._is_by_r2 = not is_fixed and (problem.r2 or not problem.extensive)

    @cached_property
    def _search(self) -> SubsetSearch:
        return SubsetSearch(self._design.factor[1:, 1:])

    def best(self, size: int, smallest: int | None = None) -> list[Subset]:
        """The ten best subsets. Neighbouring sizes, down to `smallest`, are cheaper together."""
        if size not in self._best:
            self._best |= self._search.best(smallest or size, size)
        return self._best[size]

    def _downwards(self, largest: int) -> Iterator[Subset]:
        for size in range(largest, 0, -1):
            yield from self.best(size, max(1, size - _SIZES_AT_ONCE + 1))

    def _passes_screen(self, subset: Subset) -> bool:
        return self._monotone.at_two_ages(self._unweighted.solve(subset))

    def _is_monotone(self, subset: Subset) -> bool:
        return self._monotone.throughout(self._design.solve(subset))

    def _rises(self, subset: Subset) -> bool:
        return self._monotone.from_end_to_end(self._design.solve(subset))

    def _is_poor(self, subset: Subset, other: Subset) -> bool:
        left, least = (1 - self._design.adjusted_r2(each) for each in (subset, other))
        return left > max(_POOR_FIT * least, 1 - _USUAL_R2)

    def _of_size(self, size: int) -> Subset:
        """The model that stands for a size in cNORM."""
        screened = (
            filter(self._passes_screen, self.best(size)) if self._problem.extensive else iter(())
        )
        return next(screened, self.best(size)[0])

    def _screened_first(self, subsets: Iterable[Subset]) -> Iterator[Subset]:
        passed_over = []
        for subset in subsets:
            if self._passes_screen(subset):
                yield subset
            else:
                passed_over.append(subset)
        yield from passed_over

    def _by_r2(self) -> Iterator[Subset]:
        """The smallest model that is good enough. If none is, the best that there is."""
        problem, design = self._problem, self._design
        wanted, sizes = problem.r2 or _USUAL_R2, range(1, self._n + 1)
        enough = next((s for s in sizes if design.adjusted_r2(self._of_size(s)) > wanted), None)
        if enough is None:
            if problem.r2:
                yield max(map(self._of_size, sizes), key=design.adjusted_r2)
            elif problem.compat:
                yield self._of_size(1)
        else:
            yield self._of_size(enough)
            larger = (subset for size in sizes[enough - 1 :] for subset in self.best(size))
            yield from (subset for subset in larger if design.adjusted_r2(subset) > wanted)
        yield from self._downwards(self._n)

    def _by_paper(self) -> Iterator[Subset]:
        """Four terms, then three, then five and more (Lenhard & Lenhard, 2021)."""
        searches = (
            self._search.best(smallest, min(largest, self._n), 1)
            for smallest, largest in _PAPERS_SIZES
            if smallest <= self._n
        )
        bests = (subsets[0] for by_size in searches for subsets in by_size.values())
        in_turn = itertools.chain(bests, self._downwards(self._n))
        return filter(self._is_monotone, in_turn)

    def _preferred(self) -> Iterator[Subset]:
        """cNORM's choice, then those to fall back on."""
        problem = self._problem
        if problem.selection == "paper":
            return self._by_paper()
        if problem.terms:
            subsets = self.best(problem.terms)
            return self._screened_first(subsets) if problem.extensive else iter(subsets)
        if self._is_by_r2:
            return self._by_r2()
        return self._screened_first(self._downwards(self._n))

    def choose(self) -> tuple[Subset, list[str]]:
        """The terms, and notes on them."""
        problem, names = self._problem, list(self._design.terms)
        if (problem.terms or 0) > self._n or not set(problem.predictors or ()) <= set(names):
            raise ModelError(
                f"The data determine only the {self._n} terms {listing(names)}. Choose among them."
            )
        given = [names.index(name) for name in problem.predictors or ()]
        first: Subset = []
        for subset in [given] if given else self._preferred():
            first = first or subset
            if self._is_monotone(subset):
                if not self._is_poor(subset, first) or not self._rises(first):
                    return subset, self._notes(subset, first)
                return first, [f"{_JUMPS} No monotone model fits nearly as well; fit_norms may."]
            if given or problem.compat:
                return subset, [_JUMPS]
        size = f" with {problem.terms} terms" if problem.terms else ""
        raise ModelError(
            f"None of the best models{size} gives a higher norm for a better raw score at every "
            "age. Try another number of terms, or a smaller k or t."
        )

    def _notes(self, subset: Subset, cnorms: Subset) -> list[str]:
        problem, notes = self._problem, []
        wanted = problem.r2 or _USUAL_R2
        reached, by_cnorm = map(self._design.adjusted_r2, (subset, cnorms))
        has_one_term = self._is_by_r2 and by_cnorm <= wanted and not problem.r2
        if subset != cnorms and not has_one_term:
            notes.append(
                f"cNORM's model, with {len(cnorms)} terms, is not monotone at some ages, so the "
                "next that is was chosen. compat=True gives cNORM's."
            )
        if self._is_by_r2 and reached <= wanted:
            other = " cNORM then takes a single term." if has_one_term else ""
            notes.append(f"No monotone model reaches an adjusted R² of {wanted:g}.{other}")
        if self._is_poor(subset, list(range(self._n))):
            notes.append(
                f"These terms fit poorly, with an adjusted R² of {reached:.3f}, so norms may be "
                "far off. Look at plot(), or use fit_norms."
            )
        return notes
