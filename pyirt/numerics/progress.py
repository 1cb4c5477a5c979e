"""A line on the terminal for fits that take long."""

import time
from typing import Any, Self

QUIET_SECONDS = 2.0


class Progress:
    """Shows nothing for a quick fit, or where standard error is not a terminal."""

    def __init__(self) -> None:
        self._started, self._steps = time.monotonic(), 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def step(self, distance: float) -> None:
        self._steps += 1
        if self._bar is None and time.monotonic() - self._started >= QUIET_SECONDS:
            from tqdm import tqdm

            layout = "pyirt: iteration {n}{postfix}"
            self._bar = tqdm(initial=self._steps - 1, bar_format=layout, leave=False, disable=None)
        if self._bar is not None:
            self._bar.set_postfix_str(f"about {distance:.1e} from the optimum", refresh=False)
            self._bar.update()
