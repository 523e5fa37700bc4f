"""Turns the statements under a case's `equations` into Python functions."""

import math
import re
from collections.abc import Callable
from typing import Any

Callback = Callable[..., int | None]

# The arguments that scikits.odes passes to each callback, under the names that the cases use.
ARGUMENTS = {
    "residual": "t, y, yp, r",
    "jacobian": "t, y, yp, r, cj, J",
    "roots": "t, y, yp, g",
    "prec_setup": "t, y, yp, r, cj",
    "prec_solve": "t, y, yp, r, rvec, z, cj, delta",
    "jac_times": "t, y, yp, r, v, Jv, cj",
    "onroot": "t, y, yp, solver",
    "ontstop": "t, y, yp, solver",
}

HANDLER_PROLOGUE = [
    "global calls",
    "calls += 1",
    "set_tstop = lambda time: solver.set_options(tstop=time)",
    "reinit_IC = solver.reinit_IC",
]

PROLOGUES = {
    # scikits.odes hands over the matrix with whatever it held before.
    "jacobian": ["J[:] = 0"],
    "onroot": HANDLER_PROLOGUE,
    "ontstop": HANDLER_PROLOGUE,
}


def to_python(statement: str) -> str:
    """Only the loops, whose bounds are inclusive, are not Python already."""
    return re.sub(r"^for (\w+) = (.+?) to (.+?):", r"for \1 in range(\2, \3 + 1):", statement)


def compile_callbacks(case: dict[str, Any]) -> dict[str, Callback]:
    """One function per entry of `equations`. They run as code, so trust the case as you would a
    script."""
    preconditioner = [0.0] * case["n"]
    callbacks = {}
    for name, statements in case["equations"].items():
        body = [*PROLOGUES.get(name, []), *map(to_python, statements)]
        source = "\n    ".join([f"def {name}({ARGUMENTS[name]}):", *body])
        scope = {"sin": math.sin, "sqrt": math.sqrt, "P": preconditioner, "calls": 0}
        scope |= case["parameters"]
        exec(compile(source, case["name"], "exec"), scope)  # noqa: S102
        function: Any = scope[name]
        callbacks[name] = function
    return callbacks
