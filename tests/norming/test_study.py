import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyirt
from pyirt.cli.main import main
from pyirt.numerics.jobs import run_jobs
from validation.published.norming import study
from validation.published.norming.cycles import measures
from validation.published.norming.populations import MONTHS, OTHERS, papers_scale

close = np.testing.assert_allclose
SMALL = {"repetitions": 2, "methods": ["SPCN", "CN6"], "sizes": [700, 1400], "seed": 4}


@pytest.fixture(scope="module")
def in_one_process():
    return study.run_cycles(**SMALL)


@pytest.mark.parametrize("name", [name for name in OTHERS if name != "400 items"])
def test_the_truth_is_that_of_a_large_sample(name):
    random, month = np.random.default_rng(0), 20
    population = OTHERS[name](random)
    truth, z = population.truth(), random.normal(size=60_000)
    raw = population.scores(population.growth(np.full(z.size, MONTHS[month]), z), random)
    shares = stats.percentileofscore(raw, truth.raw[month], "mean") / 100
    close(stats.norm.cdf(truth.norms[month], 50, 10), shares, atol=0.008)
    close(84 * truth.moments[0, month] @ truth.raw[month], np.mean(z * raw), atol=0.02 * raw.std())


def test_measures_of_known_errors():
    truth = papers_scale(20, 0, "logistic", np.random.default_rng(0)).truth()
    shifted = truth.norms.clip(20, 80) - 2
    close(measures(shifted, truth)[:4], [2, -2, 0, 1], atol=1e-9)
    shifted[:21] = np.nan
    close(measures(shifted, truth)[5], 0.25)


def test_continuous_norms_beat_conventional_ones(in_one_process):
    rmse = in_one_process.groupby(["method", "n"])["RMSE"].mean()
    assert rmse["SPCN", 700] < 1.25 < 1.9 < rmse["CN6", 700] < 2.3


def test_results_do_not_depend_on_the_workers(in_one_process):
    with pyirt.workers(2) as executor:
        pd.testing.assert_frame_equal(
            study.run_cycles(**SMALL, executor=executor), in_one_process, rtol=1e-7
        )


def test_a_stopped_run_resumes_without_doing_anything_twice(in_one_process, tmp_path, monkeypatch):
    journal, calls, cycle = tmp_path / "run.jsonl", [], study.cycle

    def interrupted(*arguments):
        calls.append(arguments[:3])
        if len(calls) == 21:
            raise KeyboardInterrupt
        return cycle(*arguments)

    monkeypatch.setattr(study, "cycle", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study.run_cycles(**SMALL, journal=journal)
    journal.write_bytes(journal.read_bytes() + b"[10, [[[0.8")
    pd.testing.assert_frame_equal(study.run_cycles(**SMALL, journal=journal), in_one_process)
    assert len(calls) == 61
    before = journal.read_bytes()
    with pytest.raises(pyirt.ModelError, match="not the journal of a run with these settings"):
        study.run_cycles(**SMALL | {"seed": 5}, journal=journal)
    assert journal.read_bytes() == before


def test_a_dask_cluster_survives_a_killed_worker(in_one_process, tmp_path):
    distributed, journal = pytest.importorskip("distributed"), tmp_path / "run.jsonl"
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
        pyirt.workers(cluster=cluster.scheduler_address) as executor,
        ThreadPoolExecutor(1) as background,
    ):
        victim = next(iter(cluster.workers.values())).pid
        run = background.submit(study.run_cycles, **SMALL, executor=executor, journal=journal)
        while not run.done() and not (journal.exists() and journal.read_text().count("\n") > 3):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert journal.read_text().count("\n") < 31
        pd.testing.assert_frame_equal(run.result(120), in_one_process, rtol=1e-7)


def test_a_killed_local_worker_is_a_clear_error():
    with (
        pytest.raises(pyirt.PyirtError, match="worker process was killed"),
        pyirt.workers(1) as pool,
    ):
        run_jobs(os._exit, [1], pool)


def test_an_error_in_a_job_ends_the_run_and_its_workers():
    with pytest.raises(ValueError, match="non-negative"), pyirt.workers(1) as pool:
        run_jobs(time.sleep, [-1, *[60] * 20], pool)
    assert not multiprocessing.active_children()


def test_the_command_prints_ours_beside_the_published(capsys):
    options = ["--repetitions", "1", "--sizes", "700", "--workers", "1", "--design", "probit"]
    assert main(["study", "norming", *options]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if "REL_Norm, best CN" in line)
    published, ours = map(float, row.split()[-2:])
    assert published == 0.921
    assert abs(ours - published) < 0.015
