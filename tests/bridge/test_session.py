"""The worker process. Any function of base R serves as the call."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import r_bridge
from r_bridge import routing

from support import responses, run_python


@pytest.fixture
def r(live_mirt):
    return routing.package("mirt")


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return bool(state.stdout.strip()) and not state.stdout.strip().startswith("Z")


def test_values_come_back_unchanged(r):
    matrix = np.array([[1.5, np.nan, 3], [-np.inf, 0, 1e-300]])
    text = ['a"); stop("', "größe", "NA"]
    back = r.call("list", matrix=matrix, text=text, nothing=None, nested={"flag": True})
    np.testing.assert_array_equal(back["matrix"], matrix)
    assert (back["text"], back["nothing"], back["nested"]["flag"]) == (text, None, 1)
    with pytest.warns(r_bridge.RWarning):
        assert np.isnan(r.call("as.integer", x="not a number"))


def test_an_error_in_r_is_an_exception(r):
    with pytest.raises(r_bridge.RError, match="R stopped: it broke"):
        r.call("stop", message="it broke")
    assert r.call("sqrt", x=9) == 3


def test_a_crash_is_an_exception_and_earlier_results_still_work(r):
    fit = r_bridge.mirt(responses())
    scores, pid = fit.fscores(), int(r.call("Sys.getpid").item())
    threading.Timer(0.3, os.kill, (pid, signal.SIGSEGV)).start()
    with pytest.raises(r_bridge.RCrashError):
        r.call("Sys.sleep", time=60)
    assert fit.fscores().equals(scores)


def test_a_timeout_stops_r_and_the_next_call_works(r):
    pid = int(r.call("Sys.getpid").item())
    with pytest.raises(r_bridge.RTimeoutError, match=r"0\.2 s"), r_bridge.using(timeout=0.2):
        r.call("Sys.sleep", time=60)
    assert not is_running(pid)
    assert r.call("sqrt", x=4) == 2


def test_calls_from_threads_get_their_own_answers(r):
    with ThreadPoolExecutor(4) as threads:
        roots = threads.map(lambda n: r.call("sqrt", x=n * n).item(), range(40))
    assert list(roots) == list(range(40))


@pytest.mark.parametrize("forks", [False, True])
def test_a_busy_worker_does_not_outlive_its_killed_parent(r, forks):
    code = f"""
import os, time
from r_bridge import routing
r = routing.package("mirt")
pid, folder = r.call("Sys.getpid").item(), r.call("tempdir")[0]
if {forks} and not os.fork():
    time.sleep(20)
    os._exit(0)
print(int(pid), folder, flush=True)
r.call("Sys.sleep", time=120)
"""
    variables = os.environ | {"PYIRT_R_ENV": r.environment.name}
    options = {"stdout": subprocess.PIPE, "text": True, "env": variables, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", code], **options) as parent:
        pid, folder = parent.stdout.readline().split()
        assert is_running(pid)
        parent.kill()
        deadline = time.monotonic() + 15
        while is_running(pid) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_running(pid)
        assert not Path(folder).exists()
        os.killpg(parent.pid, signal.SIGKILL)


def test_a_forked_child_gets_a_worker_of_its_own(r):
    code = """
import os
from r_bridge import routing
r = routing.package("mirt")
first = r.call("Sys.getpid")
if not os.fork():
    raise SystemExit(int(r.call("Sys.getpid") [0] == first[0]))
print(os.wait()[1], r.call("Sys.getpid")[0] == first[0])
"""
    assert run_python(code, env=os.environ | {"PYIRT_R_ENV": r.environment.name}) == "0 True"


def test_without_r_the_error_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PYIRT_R_DIR", str(tmp_path))
    monkeypatch.setattr("r_bridge.environments.has_own_r", lambda: False)
    with pytest.raises(r_bridge.RUnavailableError, match="pyirt r install"):
        r_bridge.mirt(responses())
    with (
        pytest.raises(r_bridge.RUnavailableError, match="no R environment 'x'"),
        r_bridge.using("x"),
    ):
        r_bridge.mirt(responses())
