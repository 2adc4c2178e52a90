"""A real scheduler and two worker processes, all on the loopback address."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import psutil
import pytest

import bench
from support.faulty_plugins import FAULTY_PLUGIN_SOURCE, make_faulty_entries
from support.projects import assert_same_scores, wait_until

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the plugins use POSIX signals")


class LoopbackCluster:
    def __init__(self, directory):
        self.directory = directory
        self.processes = []
        scheduler_file = directory / "scheduler.json"
        self._start_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        self.address = json.loads(scheduler_file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def add_workers(self, worker_count, env=None):
        current_count = len(self.client.nthreads())
        for _ in range(worker_count):
            options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.directory]
            self._start_process("worker", self.address, *options, env=env)
        self.client.wait_for_workers(current_count + worker_count, timeout=120)

    def _start_process(self, *arguments, env=None):
        loopback_options = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        command = [sys.executable, "-m", "dask", *map(str, arguments), *loopback_options]
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(
            subprocess.Popen(command, cwd=self.directory, env=env, **output_options)
        )

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path_factory):
    loopback_cluster = LoopbackCluster(tmp_path_factory.mktemp("cluster"))
    yield loopback_cluster
    loopback_cluster.close()


def test_cluster_lost_worker_gives_local_scores(project, cluster):
    cluster.add_workers(2)
    project.write_file("bad.py", FAULTY_PLUGIN_SOURCE)
    project.write_suite(
        plugins=["bad.py"],
        augmenters=["smote", "random_under"],
        classifiers=["gated", {"use": "knn", "tune": {"n_neighbors": [3, 9]}}],
    )
    (project.directory / "gate").touch()
    process = project.start_command(
        "run", "suite.yaml", "--scheduler", cluster.address, "--jobs", 0
    )
    wait_until(lambda: list(project.directory.glob("waiting-*")) or process.poll() is not None)
    blocked_process = psutil.Process(
        int(next(project.directory.glob("waiting-*")).name.split("-")[1])
    )
    ancestor_pids = {ancestor.pid for ancestor in blocked_process.parents()}
    (dask_worker,) = (worker for worker in cluster.processes[1:] if worker.pid in ancestor_pids)
    dask_worker.kill()
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: blocked_process.status() == psutil.STATUS_ZOMBIE, 10)
    (project.directory / "gate").unlink()
    _, stderr = process.communicate(timeout=300)
    assert process.returncode == 0, stderr

    cluster_results = bench.load(project.output_directory)
    assert_same_scores(cluster_results, project.run_suite(cache=project.directory / "local"))
    # Only the killed worker's temporary cache may remain.
    assert len(list(cluster.directory.rglob("CACHEDIR.TAG"))) <= 1


def test_cluster_workers_need_no_client_files_and_enforce_timeout(project, cluster):
    cluster.add_workers(1)
    project.write_file("bad.py", FAULTY_PLUGIN_SOURCE)
    project.write_file("code/helper.py", "KEEP = 40")
    project.write_file(
        "code/head.py",
        """
        import bench
        from helper import KEEP

        class Head(bench.Resampler):
            name = "head"

            def resample(self, X, y, seed):
                return X.head(KEEP), y.head(KEEP)

        class SelfDeletingDataset(bench.Dataset):
            name = "self_deleting"
            options = {"target": "outcome", "positive": "ill"}

            def load(self):
                import pathlib, shutil, pandas
                frame = pandas.read_csv("clinic.csv")
                pathlib.Path("clinic.csv").unlink()
                shutil.rmtree("code")
                return frame
        """,
    )
    suite = project.write_suite(
        plugins=["bad.py", "code/head.py"],
        datasets=["self_deleting"],
        augmenters=["head", *make_faulty_entries("hang", "segfault")],
        cv={"holdout": 0.3, "seeds": [0]},
        timeout=8,
    )
    results = bench.run(suite, scheduler=cluster.client, jobs=0, report=False)
    assert set(results.scores["augmenter"]) == {"none", "head"}
    statuses = results.failures.groupby("augmenter")["status"].agg(set).to_dict()
    assert statuses == {"hang": {"timeout"}, "segfault": {"crashed"}}
    assert len(cluster.client.nthreads()) == 1, "the Dask worker process must stay alive"


def test_cluster_worker_version_mismatch_exits_2(project, cluster, cli):

    metadata = "Metadata-Version: 2.1\nName: scikit-learn\nVersion: 0.0.1\n"
    project.write_file("older/scikit_learn-0.0.1.dist-info/METADATA", metadata)
    cluster.add_workers(1, env=os.environ | {"PYTHONPATH": str(project.directory / "older")})
    project.write_suite(classifiers=["logistic"])
    status, _, stderr = cli("run", "suite.yaml", "--scheduler", cluster.address, "--jobs", 0)
    assert status == 2
    assert f"scikit-learn is 0.0.1 there and {version('scikit-learn')} here" in stderr
    assert not project.output_directory.exists()


def test_cluster_worker_source_mismatch_raises():
    from bench.engine.execution.dask_worker import Job, validate_versions
    from bench.tracking import compute_source_digest

    module_name = "bench.engine.tasks.fitting"
    validate_versions(Job("run", [], 1, {}, {module_name: compute_source_digest(module_name)}))
    with pytest.raises(RuntimeError, match=f"code of {module_name} differs"):
        validate_versions(
            Job("run", [], 1, {}, {module_name: compute_source_digest("bench.seeds")})
        )
