"""Read SPSS files."""

from pathlib import Path

import pandas as pd

from pyirt.errors import DataError

SUFFIXES = (".sav", ".zsav")


def read_spss(path: Path) -> pd.DataFrame:
    """Codes, not their labels, by row number from 1. What the file declares missing is NaN."""
    import pyreadstat

    try:
        table: pd.DataFrame = pyreadstat.read_sav(str(path))[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(f"{path} cannot be read as an SPSS file: {error}") from None
    if table.empty:
        raise DataError(f"{path} has no rows.")
    return table.replace("", None).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
