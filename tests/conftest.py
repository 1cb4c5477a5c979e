"""Hypothesis profiles, and the fixtures that give a test a live R or a shared data file."""

import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import r_bridge
from r_bridge import environments, routing

_patient = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, derandomize=True, **_patient)
settings.register_profile("deep", max_examples=500, **_patient)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def _live(package, version=None):
    for environment in environments.found():
        found = routing.session_of(environment).versions.get(package)
        if found and version in (None, found):
            with r_bridge.using(environment.name):
                yield found
            return
    # cNORM comes from CRAN, which not every machine reaches. Its recording is always checked.
    required = os.environ.get("PYIRT_REQUIRE_R") and package != "cNORM"
    (pytest.fail if required else pytest.skip)(f"no R has {package} {version or ''}".strip())


@pytest.fixture(params=["1.41", "1.46.1"])
def live_mirt(request):
    yield from _live("mirt", request.param)


@pytest.fixture
def old_mirt():
    yield from _live("mirt", "1.41")


@pytest.fixture
def new_mirt():
    yield from _live("mirt", "1.46.1")


@pytest.fixture
def live_psychotools():
    yield from _live("psychotools")


@pytest.fixture
def live_cnorm():
    yield from _live("cNORM")


@pytest.fixture(params=["lme4", "WeMix"])
def live_mixed(request):
    for _ in _live(request.param):
        yield request.param


@pytest.fixture
def shared_file():
    if not SHARED_DATA.is_dir():
        pytest.skip("the shared data folder is absent")
    return SHARED_DATA.joinpath


@pytest.fixture
def lesson(shared_file):
    return pd.read_csv(shared_file("lesson_simulation.csv"))
