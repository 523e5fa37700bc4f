//! The problems of the tests and benchmarks. Each but `Rod`, `Rods` and `Pooled` is the twin of a file in
//! `vendor/problems/`, which states its equations. A twin keeps the order of operations, and so
//! gives the same bits.
//!
//! The benchmarks include this module too. It needs no feature of the crate.

// No single user needs all of it.
#![allow(dead_code, unused_imports)]

mod chain;
mod cube;
mod food_web;
mod heat;
mod mean_field;
mod pendulum;
mod pooled;
mod robertson;
mod rod;
mod rods;
mod slider_crank;

pub use chain::Chain;
pub use cube::{Cube, Physics};
pub use food_web::FoodWeb;
pub use heat::Heat;
pub use mean_field::MeanField;
pub use pendulum::Pendulum;
pub use pooled::Pooled;
pub use robertson::Robertson;
pub use rod::Rod;
pub use rods::Rods;
pub use slider_crank::SliderCrank;

use sundials_ida::{Builder, Ida, Model};

/// A model with its start, its usual tolerances and its usual output times.
pub trait Classic: Model + Clone + Send + 'static {
    /// y0 and yp0.
    fn start(&self) -> [Vec<f64>; 2];

    /// The indices of the algebraic variables.
    fn algebraic(&self) -> Vec<usize>;

    /// The start, and the output times.
    fn times(&self) -> Vec<f64>;

    /// Sets the tolerances, and what else the problem needs with any linear solver.
    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D>;

    /// The residual on plain numbers.
    #[inline]
    fn evaluate(&self, t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
        self.residual(t, y, yp, &[], r).expect("none of them fails");
    }

    /// A solver that sees only a closure, and so takes difference quotients.
    fn closure(&self) -> Builder<'static> {
        self.closure_with(())
    }

    /// The same, with user data for further callbacks.
    fn closure_with<D: 'static>(&self, data: D) -> Builder<'static, D> {
        let problem = self.clone();
        self.configure(Ida::builder_with(data, move |_, t, y, yp, r| {
            problem.evaluate(t, y, yp, r)
        }))
    }

    /// A solver with exact derivatives.
    fn model(&self) -> Builder<'static, Self> {
        self.configure(Ida::autodiff(self.clone()))
    }
}

/// `y0` with its derivatives, for a residual of the form y' - f(y).
fn with_derivatives(problem: &impl Classic, y0: Vec<f64>) -> [Vec<f64>; 2] {
    let mut yp0 = vec![0.0; y0.len()];
    problem.evaluate(0.0, &y0, &yp0.clone(), &mut yp0);
    yp0.iter_mut().for_each(|value| *value = -*value);
    for index in problem.algebraic() {
        yp0[index] = 0.0;
    }
    [y0, yp0]
}

/// 0, and `count` evenly spaced times up to `end`.
pub fn even_times(end: f64, count: u32) -> Vec<f64> {
    (0..=count)
        .map(|k| end * f64::from(k) / f64::from(count))
        .collect()
}

/// 0, and `count` times that grow by `factor` from `first`.
pub fn growing_times(first: f64, factor: f64, count: i32) -> Vec<f64> {
    let outputs = (0..count).map(|k| first * factor.powi(k));
    std::iter::once(0.0).chain(outputs).collect()
}
