"""When STEP and AdaStop stop, on paths that are given to them.

Each runs in an environment of its own, with this file as its script: STEP's licence is not for
commercial use, and neither is a dependency of ours.
"""

import io
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

PACKAGES = {"STEP": ["sequentialized-barnard-tests==0.0.9"], "AdaStop": ["adastop==0.1.3"]}
ALPHA = 0.05
"""In each direction."""


def stops(peer, paths):
    """By study: the trials of each at the end, and whether the first was shown to be better.

    `paths` has the shape (studies, 2, budget).
    """
    np.save(given := io.BytesIO(), paths)
    command = [_python(peer), "-P", __file__, peer]
    done = subprocess.run(command, input=given.getvalue(), stdout=subprocess.PIPE, check=True)
    return np.load(io.BytesIO(done.stdout)).T


@cache
def _python(peer):
    uv, home = [sys.executable, "-m", "uv", "--quiet"], Path(__file__).parents[2] / ".venvs" / peer
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--python", home, *PACKAGES[peer]], check=True)
    return home / "bin" / "python"


def _step(paths):
    from sequentialized_barnard_tests import Decision, Hypothesis, StepTest

    test = StepTest(Hypothesis.P0MoreThanP1, paths.shape[2], ALPHA)
    for test.random_seed, path in enumerate(paths.astype(int)):
        test.reset()
        for n, pair in enumerate(path.T.tolist(), 1):  # noqa: B007
            if is_better := test.step(*pair).decision == Decision.AcceptAlternative:
                break
        yield n, is_better


def _adastop(paths, group=4):
    """Its threshold is a quantile of signed differences, so its `alpha` is for each direction."""
    from adastop import MultipleAgentsComparator

    for seed, (a, b) in enumerate(paths):
        test = MultipleAgentsComparator(group, len(a) // group, B=500, alpha=ALPHA, seed=seed)
        for n in range(group, len(a) + 1, group):
            test.partial_compare({"a": a[:n], "b": b[:n]}, verbose=False)
            if (decision := next(iter(test.decisions.values()))) != "continue":
                break
        yield n if decision == "larger" else len(a), decision == "larger"


if __name__ == "__main__":
    run = {"STEP": _step, "AdaStop": _adastop}[sys.argv[1]]
    found = np.array(list(run(np.load(io.BytesIO(sys.stdin.buffer.read())))))
    np.save(answer := io.BytesIO(), found)
    sys.stdout.buffer.write(answer.getvalue())
