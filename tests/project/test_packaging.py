import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support import run_python

ROOT = Path(__file__).parents[2]


def test_importing_loads_nothing_heavy_and_a_cached_fit_does_not_load_the_compiler():
    code = """
import sys, pyirt, r_bridge, validation
print(*{"numpy", "subprocess"}.intersection(sys.modules), end="|")
pyirt.mirt(pyirt.example_data("LSAT7"))
print(*{"rpy2", "r_bridge.session", "numba.np.arraymath"}.intersection(sys.modules))
"""
    run_python(code)  # fills the cache
    assert run_python(code) == "|"


def test_the_wheel_passes_on_recordings_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", str(tmp_path), str(ROOT)]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "r_bridge/R/mirt.R" in wheel.namelist()
    code = """
import sys
sys.modules["hypothesis"] = None  # the base install lacks it
import pyirt.cli.main
assert "site" in pyirt.__file__.split("/")
sys.exit(pyirt.cli.main.main(["validate", "--recorded"]))
"""
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout[:6]) == (0, "PASSED"), done.stderr
    assert "compiling for this machine" in done.stderr


def test_a_fit_needs_no_folder_that_it_can_write(tmp_path):
    shutil.copytree(
        ROOT / "pyirt", tmp_path / "pyirt", ignore=shutil.ignore_patterns("__pycache__")
    )
    # Root may write anywhere, so a file takes the place of each cache folder.
    for folder in [tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__")
    )
    code = "import pyirt; print(pyirt.__file__, pyirt.mirt(pyirt.example_data('LSAT7')).loglik)"
    source, loglik = run_python(code, cwd=tmp_path, env=os.environ | blocked).rsplit(maxsplit=1)
    assert Path(source).is_relative_to(tmp_path)
    assert round(float(loglik), 2) == -2658.81
