"""Timing an earlier release, which is taken from git, beside today's code."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.harness import HERE

FIRST_RELEASE, SECOND_RELEASE = "02866aa", "153a77c"

_TIMED_FIT = """
import pickle, sys, time, warnings
import paretolearn
name, learner, X, y, seed = pickle.load(sys.stdin.buffer)
warnings.simplefilter("ignore")
estimator = getattr(paretolearn, name)(learner, random_state=seed)
start = time.process_time()
estimator.fit(X, y)
print(time.process_time() - start)
"""


def seconds_at(commit: str, name: str, learner, X, y, seed: int) -> float:
    """Those of a default fit of the estimator called `name` around `learner`."""
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=HERE.parent)
    with (
        tempfile.TemporaryDirectory() as checkout,
        tarfile.open(fileobj=io.BytesIO(archive)) as tar,
    ):
        tar.extractall(checkout, filter="data")
        seconds = subprocess.check_output(
            [sys.executable, "-c", _TIMED_FIT],
            input=pickle.dumps((name, learner, X, y, seed)),
            env=os.environ | {"PYTHONPATH": str(Path(checkout, "src"))},
        )
    return float(seconds)
