//! A program with CVODE, IDA and IDAS at hand must link, and run on IDAS.

use std::hint::black_box;

use sundials_ida::{Error, Ida};

fn main() -> Result<(), Error> {
    // Taking their addresses is enough to make the linker include them.
    black_box([
        sundials_sys::CVode as *const (),
        sundials_sys::IDASolve as *const (),
    ]);

    // y' = -p·y, so at p = t = 1, y = 1/e and ∂y/∂p = -1/e. IDA alone has no sensitivities.
    let mut solver = Ida::parametric(|_t, y, yp, p, r| r[0] = yp[0] + p[0] * y[0])
        .params([1.0])
        .sensitivities(true)
        .rtol(1e-9)
        .build()?;
    solver.init_step(0.0, [1.0], [-1.0])?;
    let end = solver.step(1.0)?;
    let slope = end.sensitivities.expect("they were asked for")[[0, 0]];
    let exact = (-1.0_f64).exp();
    assert!((end.y[0] - exact).abs() < 1e-7, "y = {}", end.y[0]);
    assert!((slope + exact).abs() < 1e-6, "∂y/∂p = {slope}");

    let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).build()?;
    let comparison = solver.compare_with_c([0.0, 1.0], [1.0], [-1.0])?;
    assert!(comparison.is_equal(), "{comparison}");
    Ok(())
}
