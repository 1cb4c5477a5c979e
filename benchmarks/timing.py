"""How everything is timed."""

import compileall
import statistics
import time
from pathlib import Path


def median_seconds(work, warm_up=True, budget=3.0):
    """The median over as many runs as fit in the budget: at least 3, or 1 if it takes over 5 s."""
    if warm_up:
        work()
    times = []
    while len(times) < 200 and (sum(times) < budget or (len(times) < 3 and times[0] < 5)):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compile_bytecode():
    """As pip does when it installs the packages."""
    for package in ("pyirt", "r_bridge", "validation"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
