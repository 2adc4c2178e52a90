"""Source code of a plugin file that injects faults on request."""

FAULTY_PLUGIN_SOURCE = """
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import bench
import numpy as np
from sklearn.naive_bayes import GaussianNB

PLUGIN_DIRECTORY = Path(__file__).parent

def inject_fault(fault):
    if (PLUGIN_DIRECTORY / "faults_disabled").exists():
        return
    if fault == "raise":
        raise RuntimeError("the plugin broke")
    if fault == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        (PLUGIN_DIRECTORY / f"hung-{child.pid}").touch()
        (PLUGIN_DIRECTORY / f"hung-{os.getpid()}").touch()
        ctypes.PyDLL(None).sleep(600)  # Holds the GIL.
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "exit":
        sys.exit(0)
    if fault == "hard_exit":
        os._exit(0)
    if fault == "memory":
        os.kill(os.getpid(), signal.SIGKILL)  # Simulates the kernel's OOM killer.
    if fault == "flood":
        for _ in range(50):
            print("x" * 1_000_000)
            os.write(2, b"y" * 1_000_000)
        raise RuntimeError("z" * 1_000_000)

class FaultyGenerator(bench.Generator):
    name = "faulty"
    fault: str

    def fit(self, X, y, seed):
        inject_fault(self.fault)
        return lambda label, n, rng: X[y == label].sample(n, replace=True, random_state=rng)

class GatedClassifier(bench.Classifier):
    '''Blocks every fit after the fourth while the file `gate` exists.'''

    name = "gated"

    def build(self, seed):
        log_path = PLUGIN_DIRECTORY / "fits.txt"
        with open(log_path, "a") as log:
            print(os.getpid(), file=log)
        while (PLUGIN_DIRECTORY / "gate").exists() and len(log_path.read_text().split()) > 4:
            (PLUGIN_DIRECTORY / f"waiting-{os.getpid()}").touch()
            time.sleep(0.05)
        return GaussianNB()

class FoldFailingEstimator(GaussianNB):
    def fit(self, X, y):
        if len(X) > 70 and X[0, 0] == X[:, 0].min():
            raise ValueError("injected failure in this fold")
        return super().fit(X, y)

class OneFoldFails(bench.Classifier):
    name = "one_fold_fails"

    def build(self, seed):
        return FoldFailingEstimator()

class NanProbabilityEstimator(GaussianNB):
    def predict_proba(self, X):
        return np.full((len(X), 2), np.nan)

class NotANumber(bench.Classifier):
    name = "not_a_number"

    def build(self, seed):
        return NanProbabilityEstimator()
"""


def make_faulty_entries(*faults):
    """Return one suite entry of the `faulty` generator for each fault, labeled with its name."""
    return [{"use": "faulty", "label": fault, "params": {"fault": fault}} for fault in faults]
