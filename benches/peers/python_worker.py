"""The worker for scikits.odes and scikit-sundae, each started in its own environment."""

import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from problems import SYSTEMS, Array, System, band

Solve = Callable[[float, float], Array]


def shared_options(system: System, words: list[str]) -> dict[str, Any]:
    """The options that the two packages name alike."""
    options: dict[str, Any] = {"linsolver": words[0]}
    if "band" in words[0]:
        options["lband"], options["uband"] = band(system.pattern())
    if "jacobian" in words:
        options["jacfn"] = system.jacobian
    return options


def scikits_odes(system: System, words: list[str]) -> Solve:
    from scikits_odes import dae

    options = shared_options(system, words) | {"old_api": False, "max_steps": 1_000_000}
    if "lax" in words:
        options |= {"algebraic_vars_idx": system.algebraic, "exclude_algvar_from_error": True}

    def solve(rtol: float, atol: float) -> Array:
        solver = dae("ida", system.residual, rtol=rtol, atol=atol, **options)
        result = solver.solve(system.times, system.y0, system.yp0)
        if result.flag < 0:
            sys.exit(result.message)
        return np.asarray(result.values.y)

    return solve


def scikit_sundae(system: System, words: list[str]) -> Solve:
    from scipy.sparse import csc_matrix
    from sksundae.ida import IDA

    options = shared_options(system, words) | {"max_num_steps": 1_000_000}
    if "sparse" in words or "pattern" in words:
        rows, columns = system.pattern()
        options["sparsity"] = csc_matrix((np.ones(len(rows)), (rows, columns)))

    def solve(rtol: float, atol: float) -> Array:
        solver = IDA(system.residual, rtol=rtol, atol=atol, **options)
        result = solver.solve(system.times, system.y0, system.yp0)
        if not result.success:
            sys.exit(result.message)
        return np.asarray(result.y)

    return solve


def serve(prepare: Callable[[str, int, list[str]], Solve], warm_up: bool = False) -> None:
    """Answers requests. With `warm_up`, the first run at each tolerance is not timed."""
    kind, size, setting, _job_file = sys.argv[-4:]
    # SUNDIALS may print, which must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    solve = prepare(kind, int(size), setting.split())
    for line in sys.stdin:
        rtol, atol, budget = map(float, line.split())
        if warm_up:
            solve(rtol, atol)
        times: list[float] = []
        while not times or sum(times) < budget:
            start = time.process_time()
            y = solve(rtol, atol)
            times.append(time.process_time() - start)
        # The counters are not reported.
        replies.write(np.append([min(times), *[math.nan] * 3], y).tobytes())
        replies.flush()


if __name__ == "__main__":
    package = scikits_odes if sys.argv[1] == "odes" else scikit_sundae
    serve(lambda kind, size, words: package(SYSTEMS[kind](size), words))
