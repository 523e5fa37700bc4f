//! A few full rows and columns in a sparse system.

use sundials_ida::{Builder, Ida, InitCond, LinSolver, Model};

use crate::common::checks::assert_near;
use crate::common::problems::Pooled;

impl Pooled {
    /// Gives the residual calls spent on Jacobians.
    fn check<D>(builder: Builder<'_, D>, n: usize) -> u64 {
        let builder = builder
            .algebraic_vars_idx([n])
            .compute_initcond(InitCond::Yp0)
            .atol(1e-8);
        let y0 = (0..=n).map(|i| if i < n { 1.0 } else { 0.99 * n as f64 });
        let solution = builder.build().unwrap().solve_from([0.0, 2.0], y0).unwrap();
        assert_near(solution.values.y[[1, n]] / n as f64, (-1.0_f64).exp(), 1e-5);
        assert!(
            solution.stats.nonlin_conv_fails == 0,
            "{:?}",
            solution.stats
        );
        solution.stats.lin_res_evals
    }

    fn closure(self) -> Builder<'static> {
        Ida::builder(move |t, y, yp, r| self.residual(t, y, yp, &[], r))
            .linsolver(LinSolver::auto())
    }
}

/// With a colour for every column, this would take minutes.
#[test]
fn a_full_row_and_column_cost_a_model_nothing_more() {
    assert_eq!(
        Pooled::check(Ida::autodiff(Pooled { spread: 0.25 }), 50_000),
        0
    );
}

#[test]
fn a_full_row_costs_a_closure_few_calls_if_it_is_a_sum_and_n_once_if_it_is_linear() {
    let calls = Pooled::check(Pooled { spread: 0.0 }.closure(), 20_000);
    assert!(calls < 1500, "{calls}");
    let calls = Pooled::check(Pooled { spread: 0.25 }.closure(), 3000);
    assert!(calls < 4500, "{calls}");
}
