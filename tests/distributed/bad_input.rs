//! Input that is wrong on one rank, differs between ranks, or asks for what is not offered.

use sundials_ida::distributed::Partition;
use sundials_ida::mpi::traits::Communicator;
use sundials_ida::{Action, Error, ErrorKind, Kernels, LinSolver};

use super::rod::Rod;
use crate::launch;

#[track_caller]
fn refused<T>(outcome: Result<T, Error>, kind: ErrorKind, rank: Option<usize>, words: &str) {
    let error = outcome.err().expect("it must fail");
    assert_eq!((error.kind(), error.rank()), (kind, rank), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

test_on_ranks! {[2, 3], fn bad_input_on_one_rank_fails_on_all(world) {
    let (rod, odd) = (Rod::new(world), world.rank() == 1);
    let invalid = |outcome, words| refused(outcome, ErrorKind::InvalidInput, Some(1), words);
    invalid(Partition::new(world, 2, odd.then_some(77)).map(drop), "ghosts[0] is 77");
    invalid(Partition::new(world, usize::from(!odd), [0]).map(drop), "local_len is 0");
    invalid(rod.builder(world).names(["a", if odd { "a" } else { "b" }]).build().map(drop), "both named");

    let (mut solver, [y0, yp0]) = (rod.builder(world).build().unwrap(), rod.start());
    let short = &y0[usize::from(odd)..];
    invalid(solver.solve([0.0, 1.0], short, &yp0).map(drop), "this rank owns 4");
    let spoilt = y0.iter().map(|&y| if odd { f64::NAN } else { y });
    invalid(solver.init_step(0.0, spoilt, &yp0).map(drop), "NaN");
    let mut solution = solver.solve([0.0, 1e-3], &y0, &yp0).unwrap();
    if odd {
        solution.values.y = Default::default();
    }
    invalid(solver.gather(&solution).map(drop), "0 columns");
}}

test_on_ranks! {[2, 3], fn what_differs_between_ranks_is_named(world) {
    let (rod, odd) = (Rod::new(world), world.rank() == 1);
    let either = |usual: f64, other: f64| if odd { other } else { usual };
    let differs = |outcome, words| refused(outcome, ErrorKind::InvalidInput, None, words);
    differs(rod.builder(world).rtol(either(1e-6, 1e-5)).build().map(drop), "`rtol` differs");
    differs(rod.builder(world).stop_times([either(1.0, 2.0)]).build().map(drop), "`stop_times` differs");

    let (mut solver, [y0, yp0]) = (rod.builder(world).build().unwrap(), rod.start());
    differs(solver.solve([0.0, either(1.0, 2.0)], &y0, &yp0).map(drop), "1 on one rank and 2 on another");
    differs(solver.solve([either(0.0, 0.5), 1.0], &y0, &yp0).map(drop), "0 on one rank and 0.5");
    let times = [0.0, 1e-3, 2e-3];
    let fewer = &times[..3 - usize::from(odd)];
    differs(solver.solve(fewer, &y0, &yp0).map(drop), "the number of times is 2 on one rank");
    refused(solver.solve_each(fewer, &y0, &yp0, |_| ()), ErrorKind::Communication, None, "same times");
    differs(solver.solve_each([0.0, 1e-3, either(1.0, 2.0)], &y0, &yp0, |_| ()).map(drop), "1 on one rank");
    solver.init_step(0.0, &y0, &yp0).unwrap();
    differs(solver.step(either(1.0, 2.0)).map(drop), "1 on one rank and 2 on another");
    let outcome = if odd { solver.one_step(1.0) } else { solver.step(1.0) };
    differs(outcome.map(drop), "the call differs");
    differs(solver.set_tstop(either(1e-3, 2e-3)), "`tstop` differs");
    differs(solver.set_tolerances(1e-6, either(1e-6, 1e-7)), "`atol` differs");
    rod.assert_exact(1e-3, &solver.step(1e-3).unwrap().y);

    let builder = rod.builder(world).stop_times([1e-3]).ontstop(|event| {
        event.set_tolerances(either(1e-3, 1e-4), 1e-6);
        Action::Continue
    });
    differs(builder.build().unwrap().solve(times, &y0, &yp0).map(drop), "`Event::set_tolerances` differs");
}}

test_on_ranks! {[2], fn what_is_not_offered_is_refused_by_name(world) {
    let rod = Rod::new(world);
    let builder = || rod.builder(world);
    let gmres = LinSolver::spgmr;
    for (builder, name) in [
        (builder().linsolver(LinSolver::dense()), "direct `linsolver`"),
        (builder().linsolver(LinSolver::band(1, 1)), "direct `linsolver`"),
        (builder().linsolver(gmres().band_preconditioner(1, 1)), "`band_preconditioner`"),
        (builder().linsolver(gmres()).jac_times_vecfn(|_, _, _, _| ()), "`jac_times_vecfn`"),
        (builder().jacfn(|_, _, _, _, _, _| ()), "`jacfn`"),
        (builder().sparsity([(0, 0)]), "`sparsity`"),
        (builder().kernels(Kernels::Stock), "`Kernels::Stock`"),
        (builder().hold_idx([0]), "`any_index`"),
        (builder().sensitivities(true), "`sensitivities`"),
        (builder().initial_sensitivities([0]), "`initial_sensitivities`"),
    ] {
        refused(builder.build(), ErrorKind::Unsupported, None, name);
    }
    let (mut solver, [y0, yp0]) = (builder().build().unwrap(), rod.start());
    refused(solver.checkpoint(), ErrorKind::Unsupported, None, "`checkpoint`");
    refused(solver.check_jacobian(0.0, &y0, &yp0), ErrorKind::Unsupported, None, "`check_jacobian`");
    refused(solver.compare_with_c([0.0, 1.0], &y0, &yp0), ErrorKind::Unsupported, None, "`compare_with_c`");
}}

#[test]
fn a_solver_that_outlives_mpi_fails_and_is_dropped_in_peace() {
    let path = concat!(
        module_path!(),
        "::a_solver_that_outlives_mpi_fails_and_is_dropped_in_peace"
    );
    launch::in_job(path, &[2], || {
        let universe = sundials_ida::mpi::initialize().unwrap();
        let (rod, world) = (Rod::new(&universe.world()), universe.world());
        let (mut solver, [y0, yp0]) = (rod.builder(&world).build().unwrap(), rod.start());
        drop(universe);
        refused(
            solver.solve([0.0, 1.0], y0, yp0),
            ErrorKind::Communication,
            None,
            "`Universe`",
        );
        refused(
            Partition::new(&world, 1, [0]),
            ErrorKind::Communication,
            None,
            "`Universe`",
        );
    });
}
