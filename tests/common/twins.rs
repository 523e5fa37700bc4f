//! Holding a Rust problem against its twin in C.

use sundials_ida::reference::Comparison;
use sundials_ida::reference::c_problems::CProblem;
use sundials_ida::{Builder, Kernels, Solution};

pub const KERNELS: [Kernels; 3] = [Kernels::Tuned, Kernels::Portable, Kernels::Stock];

/// Asserts that a run succeeds, and equals C's on all kernels. Gives the solution.
#[track_caller]
pub fn equal_on_all_kernels(mut compare: impl FnMut(Kernels) -> Comparison) -> Solution {
    let [tuned, ..] = KERNELS.map(|kernels| {
        let comparison = compare(kernels);
        let (ours, theirs) = (&comparison.wrapper().solution, &comparison.c().solution);
        let succeeded = comparison.wrapper().error.is_none();
        assert!(
            succeeded && comparison.is_equal(),
            "{kernels:?}: {comparison}"
        );
        // Once more without the comparison's own logic.
        let mut unaudited = ours.clone();
        unaudited.stats.audit_res_evals = 0;
        // On a large system the default solver groups columns, and then this count is not compared.
        if comparison
            .counters()
            .all(|(name, ..)| name != "lin_res_evals")
        {
            unaudited.stats.lin_res_evals = theirs.stats.lin_res_evals;
        }
        assert_eq!(&unaudited, theirs, "{kernels:?}");
        assert_eq!(comparison.caveats(), [""; 0]);
        ours.clone()
    });
    tuned
}

/// The same, where the C driver runs `twin` and so no Rust code at all.
#[track_caller]
pub fn equal_to_twin<D: 'static>(
    mut twin: CProblem,
    builder: impl Fn() -> Builder<'static, D>,
    times: &[f64],
    [y0, yp0]: &[Vec<f64>; 2],
) -> Solution {
    equal_on_all_kernels(|kernels| {
        let mut solver = builder().kernels(kernels).build().unwrap();
        twin.compare(&mut solver, times, y0, yp0).unwrap()
    })
}

/// The same, where the C driver calls the Rust callbacks.
#[track_caller]
pub fn equal_to_driver<D: 'static>(
    builder: impl Fn() -> Builder<'static, D>,
    times: &[f64],
    [y0, yp0]: &[Vec<f64>; 2],
) -> Solution {
    equal_on_all_kernels(|kernels| {
        let mut solver = builder().kernels(kernels).build().unwrap();
        solver.compare_with_c(times, y0, yp0).unwrap()
    })
}
