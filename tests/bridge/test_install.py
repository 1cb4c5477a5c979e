import os
import shutil

import pytest

from pyirt.cli.main import main
from r_bridge import environments, routing

from support import run_python


@pytest.fixture
def repository(tmp_path):
    """A CRAN-like folder with an empty package named cNORM."""
    source, contrib = tmp_path / "cNORM", tmp_path / "cran" / "src" / "contrib"
    source.mkdir()
    contrib.mkdir(parents=True)
    description = "Package: cNORM\nVersion: 0.0.1\n"
    (source / "DESCRIPTION").write_text(description + "Title: Empty\nLicense: MIT\n")
    (source / "NAMESPACE").touch()
    shutil.make_archive(str(contrib / "cNORM_0.0.1"), "gztar", tmp_path, "cNORM")
    (contrib / "PACKAGES").write_text(description)
    return (tmp_path / "cran").as_uri()


def test_a_new_environment_survives_without_cran_and_is_completed_later(
    old_mirt, monkeypatch, tmp_path, capsys, repository
):
    monkeypatch.setenv("PYIRT_R_DIR", str(tmp_path / "r"))
    assert main(["r", "install", "--cran", (tmp_path / "nowhere").as_uri()]) == 0
    first = capsys.readouterr()
    assert "CRAN could not be reached, so this environment lacks cNORM" in first.err
    assert "psychotools  0.7" in first.out

    assert main(["r", "install", "--cran", repository]) == 0
    second = capsys.readouterr()
    assert "conda-forge" not in second.err
    assert "cNORM        0.0.1" in second.out
    routing.session_of(environments.private("default")).close()
    shutil.rmtree(tmp_path / "r")


@pytest.mark.parametrize("option", [("--name", "../up"), ("--mirt", "1.41 r-other")])
def test_names_and_versions_stay_names_and_versions(option, monkeypatch, tmp_path):
    monkeypatch.setenv("PYIRT_R_DIR", str(tmp_path / "r"))
    assert main(["r", "install", *option]) == 2
    assert not list(tmp_path.iterdir())


def test_the_users_own_r_is_preferred(live_mirt):
    """The private environment plays a Python that has rpy2 and finds R on its PATH."""
    environment = routing.package("mirt").environment
    code = f"""
import sys
from r_bridge import environments, routing
sys.executable, environments.find_spec = {environment.python!r}, bool
found = routing.package("mirt")
print(found.environment.name, found)
"""
    path = os.pathsep.join([str(environment.prefix / "bin"), os.environ["PATH"]])
    assert run_python(code, env=os.environ | {"PATH": path}) == f"system mirt {live_mirt}"
