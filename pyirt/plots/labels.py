"""Users' names in plots."""

import os
from collections.abc import Iterable


def _cut(text: str, length: int) -> str:
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def shortened(labels: Iterable[object], length: int = 24) -> list[str]:
    """Distinct names stay distinct: by dropping words that all share, or else by a number."""
    texts = [" ".join(str(label).split()) for label in labels]
    shared = os.path.commonprefix(texts).rfind(" ") + 1  # noqa: RUF071 (text)
    for start in (0, shared):
        short = [_cut("…" * bool(start) + text[start:], length) for text in texts]
        if len(set(short)) == len(set(texts)):
            return short
    return [_cut(f"{number}. {text}", length) for number, text in enumerate(texts, 1)]
