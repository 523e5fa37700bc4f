//! A bob on a string in Cartesian coordinates, in the mass form m·y' = f(t, y).

use std::f64::consts::FRAC_PI_3;

use sundials_ida::{Error, Ida, Solution};

pub const LENGTH: f64 = 1.0; // m
pub const MASS: f64 = 1.0; // kg
pub const GRAVITY: f64 = 1.0; // m/s²

pub fn swing(times: &[f64]) -> Result<Solution, Error> {
    // The string's force per length has no mass, which makes it an algebraic variable.
    let masses = [
        ("x", 1.0),
        ("y", 1.0),
        ("u", 1.0),
        ("v", 1.0),
        ("lambda", 0.0),
    ];
    let mut solver = Ida::mass_form(&masses, |_t, state, f| {
        let (x, y, u, v, k) = (state[0], state[1], state[2], state[3], state[4] / MASS);
        f[0] = u;
        f[1] = v;
        f[2] = k * x;
        f[3] = k * y - GRAVITY;
        f[4] = u * u + v * v + k * (x * x + y * y) - GRAVITY * y;
    })
    .rtol(1e-8)
    .atol(1e-8)
    .build()?;
    solver.solve_from(times, start())
}

/// At rest, 60° from the vertical. The solver corrects the guess for lambda.
pub fn start() -> [f64; 5] {
    let (x, y) = (LENGTH * FRAC_PI_3.sin(), -LENGTH * FRAC_PI_3.cos());
    [x, y, 0.0, 0.0, 0.1]
}
