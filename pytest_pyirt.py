"""The pytest plugin. docs/regression-tests.md describes it.

pytest loads it in every project, so it stands outside `validation`, a name that others use too.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

_UPDATE = "--update-irt-snapshots"
_LONGEST_NAME = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pyirt").addoption(
        _UPDATE,
        action="store_true",
        help="write the snapshots of irt_snapshot that are new or differ",
    )


def _file_name(name: str) -> str:
    """Distinct for distinct names, even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_.-]+", "-", name.lower())[:_LONGEST_NAME].strip("-.")
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:6]
    return f"{plain}.json" if plain == name else f"{plain}-{digest}.json"


@pytest.fixture
def irt_snapshot(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Call it with a result, to assert that it equals the stored one."""
    from validation import assert_matches_snapshot

    test, used = request.node.nodeid.partition("::")[2].replace("::", "."), set()

    def check(result: Any, name: str = "", *, profile: str | float | None = None) -> None:
        __tracebackhide__ = True
        if name in used:
            pytest.fail(f"This test has used the snapshot name {name!r}. Give each its own name.")
        used.add(name)
        folder = Path(request.path.parent, "snapshots", request.path.stem)
        path = folder / _file_name(f"{test}.{name}" if name else test)
        assert_matches_snapshot(result, path, profile, update=request.config.getoption(_UPDATE))

    return check
