"""The answers given, as plain arrays, and the kernels that build and reduce them.

Only answers are stored, so memory does not grow with persons × items when data are sparse.
"""

from dataclasses import dataclass

import numpy as np

from pyirt.numerics.arrays import Bools, Floats, Ints
from pyirt.numerics.compiled import kernel
from pyirt.numerics.threads import run_blocks, split

ABSENT = -32768
INVALID = -32767
LARGEST_CODE = 32000
_CELLS_PER_BLOCK = 500_000


@kernel
def _narrow(values: Floats, narrowed: Ints) -> int:
    """Write whole numbers as 16-bit integers, and count the cells that are not missing."""
    n_given = 0
    for cell in range(values.size):
        value = values[cell]
        whole = value == np.floor(value) and abs(value) <= LARGEST_CODE
        narrowed[cell] = np.int16(value if whole else INVALID if value == value else ABSENT)
        n_given += value == value
    return n_given


@kernel
def _compress(cells: Ints, offsets: Ints, items: Ints, values: Ints) -> None:
    n = np.uint64(0)
    for person in range(cells.shape[0]):
        for item in range(cells.shape[1]):
            # Written whether given or not, then kept or overwritten: no branch to mispredict.
            items[n], values[n] = item, cells[person, item]
            n += np.uint64(cells[person, item] != ABSENT)
        offsets[person + 1] = n


@kernel
def _tally(offsets: Ints, items: Ints, codes: Ints, weights: Floats, tally: Floats) -> None:
    for person in range(weights.size):
        weight = weights[person]
        for answer in range(offsets[person], offsets[person + 1]):
            tally[items[answer], np.uint16(codes[answer])] += weight


@kernel
def _sum_by_person(offsets: Ints, items: Ints, codes: Ints, table: Floats, sums: Floats) -> None:
    for person in range(sums.size):
        result = 0.0
        for answer in range(offsets[person], offsets[person + 1]):
            result += table[items[answer], np.uint16(codes[answer])]
        sums[person] = result


@kernel
def _list_givers(offsets: Ints, items: Ints, codes: Ints, cursors: Ints, givers: Ints) -> None:
    for person in range(offsets.size - 1):
        for answer in range(offsets[person], offsets[person + 1]):
            item, code = items[answer], np.uint16(codes[answer])
            givers[np.uint64(cursors[item, code])] = person
            cursors[item, code] += 1


@kernel
def _gather(
    offsets: Ints, items: Ints, codes: Ints, persons: Ints, new_items: Ints, new_codes: Ints
) -> None:
    n = 0
    for person in persons:
        for answer in range(offsets[person], offsets[person + 1]):
            new_items[n], new_codes[n] = items[answer], codes[answer]
            n += 1


@kernel
def _sort_rows(
    keys: Ints, order: Ints, codes: Ints, is_first: bool, cursors: Ints, result: Ints
) -> None:
    """A stable counting sort by key of the rows in `order`, or at first of all that are given."""
    for stage in range(2):
        for k in range(codes.size if is_first else order.size):
            row = np.uint32(k) if is_first else order[k]
            if is_first and codes[row] == ABSENT:
                continue
            if stage:
                result[cursors[keys[row]]] = row
            cursors[keys[row] + 1 - stage] += 1
        for key in range(1, 0 if stage else cursors.size):
            cursors[key] += cursors[key - 1]


@kernel
def _drop_repeats(
    item_of: Ints, codes: Ints, keep_last: bool, ends: Ints, rows: Ints, new_codes: Ints
) -> int:
    """Turn sorted `rows` into their items, and return the first row that is a repeat, or -1."""
    n, start, first_repeat = 0, 0, -1
    for person in range(ends.size):
        own = n
        for at in range(start, ends[person]):
            row = rows[at]
            if n > own and rows[n - 1] == item_of[row]:
                first_repeat = row if first_repeat < 0 else min(first_repeat, row)
                new_codes[n - 1] = codes[row] if keep_last else new_codes[n - 1]
            else:
                rows[n], new_codes[n] = item_of[row], codes[row]
                n += 1
        start, ends[person] = ends[person], n
    return first_repeat


def narrow(values: Floats) -> tuple[Ints, int]:
    """`values` as 16-bit codes, `ABSENT` or `INVALID`, and how many are not absent."""
    values = values if values.flags.forc else np.ascontiguousarray(values)
    narrowed = np.empty_like(values, dtype=np.int16)
    source, target = values.ravel("K").view(), narrowed.ravel("K")
    source.flags.writeable = False  # one compiled version serves pandas' read-only views too
    blocks = split(source.size, source.size, _CELLS_PER_BLOCK)
    return narrowed, sum(run_blocks(lambda block: _narrow(source[block], target[block]), blocks))


@dataclass(frozen=True, eq=False)
class Answers:
    """Person `i` gave `codes[k]` to `items[k]` for `offsets[i] <= k < offsets[i + 1]`.

    A person's items ascend. Offsets are unsigned, like items, to spare kernels the test for
    negative indices.
    """

    offsets: Ints  # (persons + 1,) uint64
    items: Ints  # (answers,) uint32
    codes: Ints  # (answers,) int16
    n_items: int

    @classmethod
    def from_matrix(cls, values: Floats) -> "Answers":
        cells, n_given = narrow(values)
        offsets = np.zeros(len(cells) + 1, np.uint64)
        items, codes = np.empty(n_given + 1, np.uint32), np.empty(n_given + 1, np.int16)
        _compress(cells, offsets, items, codes)
        return cls(offsets, items[:n_given], codes[:n_given], cells.shape[1])

    @classmethod
    def from_rows(
        cls, person_of: Ints, item_of: Ints, codes: Ints, shape: tuple[int, int], keep_last: bool
    ) -> tuple["Answers", int | None]:
        """From answers in any order. Also the first row that repeats a person and item."""
        n_given, rows = np.count_nonzero(codes != ABSENT), np.empty(0, np.uint32)
        for keys, n_keys in ((item_of, shape[1]), (person_of, shape[0])):
            order, rows, ends = rows, np.empty(n_given, np.uint32), np.zeros(n_keys + 1, np.int64)
            _sort_rows(keys, order, codes, keys is item_of, ends, rows)
        del order
        kept = np.empty(n_given, np.int16)
        repeat = _drop_repeats(item_of, codes, keep_last, ends[:-1], rows, kept)
        offsets = np.append(0, ends[:-1]).astype(np.uint64)
        n = int(offsets[-1])
        return cls(offsets, rows[:n], kept[:n], shape[1]), None if repeat < 0 else repeat

    @property
    def n_persons(self) -> int:
        return self.offsets.size - 1

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints]:
        return self.offsets, self.items, self.codes

    @property
    def counts(self) -> Ints:
        """The number of answers of each person."""
        return (self.offsets[1:] - self.offsets[:-1]).view(np.int64)

    def person_of(self, answer: int) -> int:
        return int(np.searchsorted(self.offsets, np.uint64(answer), side="right")) - 1

    def tally(self, n_codes: int, weights: Floats | None = None) -> Floats:
        """(items, codes): the weight of the persons who gave each answer."""
        weight = np.ones(self.n_persons) if weights is None else weights

        def tally_block(block: slice) -> Floats:
            tally = np.zeros((self.n_items, n_codes))
            _tally(self.offsets[block.start :], self.items, self.codes, weight[block], tally)
            return tally

        blocks = split(self.n_persons, self.codes.size, _CELLS_PER_BLOCK)
        first, *rest = run_blocks(tally_block, blocks)
        return sum(rest, first)

    def sum_by_person(self, table: Floats) -> Floats:
        """Each person's sum of `table[item, code]` over the answers given."""
        sums = np.empty(self.n_persons)
        _sum_by_person(
            self.offsets, self.items, self.codes, np.array(table, float, order="C"), sums
        )
        return sums

    def givers(self, n_codes: int) -> list[list[Ints]]:
        """For each item and code, the persons who gave that answer."""
        sizes = np.zeros((self.n_items, n_codes))
        _tally(self.offsets, self.items, self.codes, np.ones(self.n_persons), sizes)
        ends = sizes.cumsum().astype(np.int64).reshape(sizes.shape)
        starts, givers = ends - sizes.astype(np.int64), np.empty(self.codes.size, np.int64)
        _list_givers(self.offsets, self.items, self.codes, starts.copy(), givers)
        spans = np.stack([starts, ends], axis=2).tolist()
        return [[givers[start:end] for start, end in of_item] for of_item in spans]

    def of_block(self, persons: slice) -> "Answers":
        offsets = self.offsets[persons.start : persons.stop + 1]
        given = slice(int(offsets[0]), int(offsets[-1]))
        return Answers(offsets - offsets[0], self.items[given], self.codes[given], self.n_items)

    def of_persons(self, persons: Ints) -> "Answers":
        rows = np.arange(self.n_persons)[persons]  # checks the bounds, which the kernel does not
        offsets = np.zeros(rows.size + 1, np.uint64)
        np.cumsum(self.offsets[rows + 1] - self.offsets[rows], out=offsets[1:])
        items, codes = (np.empty(int(offsets[-1]), a.dtype) for a in (self.items, self.codes))
        _gather(self.offsets, self.items, self.codes, rows, items, codes)
        return Answers(offsets, items, codes, self.n_items)

    def by_group(self, group_of: Ints, n_groups: int) -> list[tuple[Ints | slice, "Answers"]]:
        """Each group's persons and their answers."""
        order = np.argsort(group_of.astype(np.uint16), kind="stable")  # 16 bits sort by radix
        ordered, ends = self.of_persons(order), np.cumsum(np.bincount(group_of, minlength=n_groups))
        blocks = map(slice, [0, *ends[:-1]], ends)
        return [(order[block], ordered.of_block(block)) for block in blocks]

    def of_items(self, kept: Bools) -> "Answers":
        """The answers to some items, which are numbered afresh."""
        if kept.all():
            return self
        taken = kept[self.items]
        offsets = np.concatenate([[0], np.cumsum(taken)]).astype(np.uint64)[self.offsets]
        items = (np.cumsum(kept) - 1).astype(np.uint32)[self.items[taken]]
        return Answers(offsets, items, self.codes[taken], int(kept.sum()))

    def renumbered(self, numbers: Ints, n_items: int) -> "Answers":
        """With `numbers[item]` in place of each item."""
        if numbers.size == n_items and (np.diff(numbers) > 0).all():
            return self
        items = numbers[self.items]
        person_of = np.repeat(np.arange(self.n_persons), self.counts)
        order = np.argsort(person_of * n_items + items, kind="stable")
        return Answers(self.offsets, items[order].astype(np.uint32), self.codes[order], n_items)

    def recoded(self, table: Ints) -> "Answers":
        """With `table[item, code]` in place of each code."""
        codes = table.astype(np.int16)[self.items, self.codes]
        return Answers(self.offsets, self.items, codes, self.n_items)

    def to_matrix(self) -> Floats:
        """(persons, items), with NaN where no answer was given."""
        matrix = np.full((self.n_persons, self.n_items), np.nan)
        matrix[np.repeat(np.arange(self.n_persons), self.counts), self.items] = self.codes
        return matrix
