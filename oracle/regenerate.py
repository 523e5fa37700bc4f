"""Runs scikits.odes on the cases in tests/cases, and rewrites or checks their expected results.

The first run installs scikits.odes under target/oracle.
"""

import argparse
import json
import math
import os
import re
import sys
from pathlib import Path
from typing import Any

import install
import ode_scripts
from statements import compile_callbacks

Json = dict[str, Any]

CASES = install.REPOSITORY / "tests" / "cases"
ODE_RUNS = CASES / "cvode" / "ode_scripts.json"
STATE_FIELDS = ("values", "roots", "tstop", "errors")
# Where the option of scikits.odes is not named like the case's callback.
OPTION_NAMES = {
    "jacobian": "jacfn",
    "roots": "rootfn",
    "prec_setup": "prec_setupfn",
    "prec_solve": "prec_solvefn",
    "jac_times": "jac_times_vecfn",
}
LEFT_ALONE = """
Regenerated: flag, values, roots, tstop and errors under `expected`.
Left alone:  `info`, `root_directions` and `recoverable_returns`, which scikits.odes does not
             expose, and the blocks `tolerance`, `double_precision_run` and `reference`."""


def states_to_json(states: Any) -> Json | None:
    """A (t, y, ydot) triple of scikits.odes, which holds one state or a row per time."""
    if states.t is None:
        return None
    t = states.t.tolist() if hasattr(states.t, "tolist") else states.t
    return {"t": t, "y": states.y.tolist(), "ydot": states.ydot.tolist()}


def result_to_json(result: Any) -> Json:
    states = {field: states_to_json(getattr(result, field)) for field in STATE_FIELDS}
    return {"flag": int(result.flag), **states}


def run_case(case: Json) -> Json:
    """The part of `expected` that scikits.odes can produce."""
    # These exist only in the virtual environment.
    from numpy import array
    from scikits_odes import dae

    callbacks = {OPTION_NAMES.get(name, name): f for name, f in compile_callbacks(case).items()}
    residual = callbacks.pop("residual")
    # Some cases fail on purpose, and SUNDIALS would print that.
    options = {"old_api": False, "err_handler": lambda _report: None, **case["options"]}
    solver = dae("ida", residual, **callbacks, **options)
    y0, yp0 = array(case["y0"]), array(case["yp0"])
    if "tspan" in case:
        return result_to_json(solver.solve(array(case["tspan"]), y0, yp0))

    def perform(call: Json) -> Json | None:
        match call["call"]:
            case "init_step":
                return result_to_json(solver.init_step(call["t"], y0, yp0))
            case "step":
                return result_to_json(solver.step(call["t"]))
            case "set_options":
                solver.set_options(**call["options"])
            case "reinit_IC":
                # Only the inner solver has this method.
                solver._integrator.reinit_IC(call["t"], array(call["y"]), array(call["ydot"]))
            case unknown:
                sys.exit(f"{case['name']}: unknown call {unknown!r}")
        return None

    return {"returns": [perform(call) for call in case["calls"]]}


def largest_difference(new: Any, old: Any) -> float:
    """Over all numbers in `new`; infinite if the shapes differ or either holds a NaN."""
    if isinstance(new, dict) and isinstance(old, dict):
        return max(largest_difference(value, old.get(key)) for key, value in new.items())
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return max(map(largest_difference, new, old), default=0.0)
    if isinstance(new, int | float) and isinstance(old, int | float):
        return math.inf if math.isnan(new - old) else abs(new - old)
    return 0.0 if new is None and old is None else math.inf


def case_to_text(case: Json) -> str:
    """Indented JSON, with each list of numbers on one line."""
    text = json.dumps(case, indent=1, allow_nan=False)
    return re.sub(r"\[\n[-+.,\de\s]+\]", lambda row: re.sub(r"\s", "", row[0]), text) + "\n"


def process(path: Path, check: bool) -> bool:
    """Prints one line about a case. False if `check` finds a difference."""
    case = json.loads(path.read_text())
    results = ode_scripts.run_all() if path.name == ODE_RUNS.name else run_case(case)
    difference = largest_difference(results, case["expected"])
    if difference == 0:
        print(f"{path.stem:36} identical")
        return True
    print(f"{path.stem:36} differs by up to {difference:.3g}{'' if check else '; rewritten'}")
    if not check:
        case["expected"] |= results
        path.write_text(case_to_text(case))
    return not check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail on a difference")
    parser.add_argument("cases", nargs="*", type=Path, help="JSON files (default: all)")
    arguments = parser.parse_args()
    if Path(sys.prefix).resolve() != install.VENV.resolve():
        install.ensure_installed()
        os.execv(install.PYTHON, [str(install.PYTHON), *sys.argv])

    paths = arguments.cases or [*sorted(CASES.glob("*.json")), ODE_RUNS]
    agreed = [process(path, arguments.check) for path in paths]
    print(LEFT_ALONE)
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
