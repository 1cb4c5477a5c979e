"""The data sets of the R packages."""

import pandas as pd

from r_bridge import routing


def dataset(package: str, name: str, *parts: str) -> pd.DataFrame:
    """A data set, such as ``dataset("mirt", "SAT12")``.

    `parts` lead to a matrix inside it: ``dataset("psychotools", "MathExam14W", "solved")``.
    """
    r_package = routing.package(package)
    return pd.DataFrame(r_package.call("session_dataset", package=package, path=[name, *parts]))
