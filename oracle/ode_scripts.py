"""Three scripts for `ode` and `odeint` of scikits.odes, which tests/running/odes.rs ports."""

from typing import Any

Json = dict[str, Any]


def record(solution: Any) -> Json:
    """The flag, and the times and values of the outputs, roots and stop times."""
    parts = {"values": solution.values, "roots": solution.roots, "tstop": solution.tstop}
    return {"flag": int(solution.flag)} | {
        name: {"t": [float(t) for t in part.t], "y": [list(map(float, y)) for y in part.y]}
        for name, part in parts.items()
        if part.t is not None
    }


def predators() -> Json:
    """`odeint` with its default options."""
    from scikits_odes.odeint import odeint

    def rhs(_t: float, y: Any, f: Any) -> None:
        f[0] = 1.5 * y[0] - y[0] * y[1]
        f[1] = y[0] * y[1] - 3 * y[1]

    return record(odeint(rhs, [0.0, 0.5, 1.0, 1.5, 2.0], [2.0, 1.0]))


def robertson() -> Json:
    """A stiff problem with user data, a Jacobian and two root functions."""
    from scikits_odes import ode

    def rhs(_t: float, y: Any, f: Any, k: list[float]) -> None:
        f[0] = -k[0] * y[0] + k[1] * y[1] * y[2]
        f[2] = k[2] * y[1] * y[1]
        f[1] = -f[0] - f[2]

    rates = [0.04, 1e4, 3e7]

    def jacobian(_t: float, y: Any, _f: Any, jac: Any) -> None:
        # scikits.odes gives a Jacobian no user data.
        k = rates
        jac[0, :] = [-k[0], k[1] * y[2], k[1] * y[1]]
        jac[2, :] = [0, 2 * k[2] * y[1], 0]
        jac[1, :] = -jac[0, :] - jac[2, :]

    def roots(_t: float, y: Any, g: Any, _k: list[float]) -> None:
        g[0] = y[0] - 0.1
        g[1] = y[2] - 0.01

    solver = ode(
        "cvode",
        rhs,
        user_data=rates,
        jacfn=jacobian,
        rootfn=roots,
        nr_rootfns=2,
        onroot=lambda _t, _y, _solver: 0,
        rtol=1e-8,
        atol=[1e-10, 1e-14, 1e-10],
        old_api=False,
    )
    return record(solver.solve([0.0] + [0.4 * 10**i for i in range(7)], [1.0, 0.0, 0.0]))


def ball() -> Json:
    """Handlers: a ball with drag bounces, is kicked at a stop time, and stops at the next one."""
    from scikits_odes import ode

    def rhs(_t: float, y: Any, f: Any) -> None:
        f[0] = y[1]
        f[1] = -9.81 - 0.1 * y[1]

    def roots(_t: float, y: Any, g: Any) -> None:
        g[0] = y[0]

    def bounce(t: float, y: Any, solver: Any) -> int:
        solver.reinit_IC(t, [1e-12, -0.8 * y[1]])
        return 0

    def kick(t: float, y: Any, solver: Any) -> int:
        if t > 2:
            return 1
        solver.reinit_IC(t, [y[0], y[1] + 3])
        solver.set_options(tstop=5.5)
        return 0

    solver = ode(
        "cvode",
        rhs,
        rootfn=roots,
        nr_rootfns=1,
        onroot=bounce,
        tstop=1.5,
        ontstop=kick,
        rtol=1e-9,
        atol=1e-10,
        old_api=False,
    )
    return record(solver.solve([float(t) for t in range(8)], [5.0, 0.0]))


def run_all() -> Json:
    return {script.__name__: script() for script in (predators, robertson, ball)}
