"""The worker for CasADi: a chain at index 3, through `dae_reduce_index` and IDAS.

The reduction, the consistent start and the making of the integrator are not timed.
"""

import functools
import os
import tempfile
from typing import Any

import casadi
import numpy as np

from problems import GRAVITY, SYSTEMS, Array
from python_worker import Solve, serve

# The pole of Baumgarte's stabilisation, by its word.
POLES = {"pole1": -1.0, "pole10": -10.0}


def chain(links: int) -> dict[str, Any]:
    """Each link has the states x, y, u and v, and the multiplier of its rod."""
    states, rates = (casadi.SX.sym(name, 4, links) for name in ("x", "dx"))
    multipliers = casadi.SX.sym("z", links)
    rods = casadi.diff(casadi.horzcat(casadi.SX(2, 1), states[:2, :]), 1, 1)
    pulls = rods * casadi.repmat(multipliers.T, 2, 1)
    forces = -casadi.diff(casadi.horzcat(pulls, casadi.SX(2, 1)), 1, 1)
    forces[1, :] -= GRAVITY
    motion = rates - casadi.vertcat(states[2:, :], forces)
    lengths = casadi.sum1(rods * rods).T - 1
    return {
        "x_impl": casadi.vec(states),
        "dx_impl": casadi.vec(rates),
        "z": multipliers,
        "alg": casadi.vertcat(casadi.vec(motion), lengths),
    }


def prepare(kind: str, links: int, words: list[str]) -> Solve:
    system, dae = SYSTEMS[kind](links), chain(links)
    pole = next((POLES[word] for word in words if word in POLES), 0.0)
    reduced, _ = casadi.dae_reduce_index(dae, {"baumgarte_pole": pole})
    semi_explicit, to_original, _ = casadi.dae_map_semi_expl(dae, reduced)
    y0, yp0 = (values.reshape(links, 5) for values in (system.y0, system.yp0))
    firm = {"x_impl": -np.ones(4 * links), "dx_impl": np.zeros(4 * links), "z": np.zeros(links)}
    quiet = {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes", "tol": 1e-12}}
    find_start = casadi.dae_init_gen(dae, reduced, "ipopt", firm, quiet)
    start = find_start(x_impl=y0[:, :4].ravel(), dx_impl=yp0[:, :4].ravel(), z=y0[:, 4])
    rates = casadi.Function(
        "rates", [semi_explicit["x"], semi_explicit["z"]], [semi_explicit["ode"]]
    )
    outputs = to_original.map(len(system.times))

    options: dict[str, Any] = {
        "linear_solver": words[0],
        "max_num_steps": 1_000_000,
        "suppress_algebraic": "lax" in words,
        "init_xdot": rates(start["x0"], start["z0"]).nonzeros(),
    }
    if "jit" in words:
        os.chdir(tempfile.mkdtemp())
        options |= {"jit": True, "compiler": "shell", "jit_options": {"flags": ["-O2"]}}

    @functools.cache
    def integrator(rtol: float, atol: float) -> Any:
        tolerances = {"reltol": rtol, "abstol": atol}
        return casadi.integrator(
            "ida", "idas", semi_explicit, 0, system.times, options | tolerances
        )

    def solve(rtol: float, atol: float) -> Array:
        run = integrator(rtol, atol)(x0=start["x0"], z0=start["z0"])
        found = outputs(xf=run["xf"], zf=run["zf"])
        states = found["x_impl"].full().T.reshape(-1, links, 4)
        return np.dstack([states, found["z"].full().T])

    return solve


if __name__ == "__main__":
    serve(prepare, warm_up=True)
