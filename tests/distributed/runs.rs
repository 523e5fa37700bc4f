//! What a distributed solver offers, against closed forms.

use sundials_ida::distributed::Partition;
use sundials_ida::mpi::topology::SimpleCommunicator;
use sundials_ida::mpi::traits::Communicator;
use sundials_ida::{Action, Constraint, Flag, Ida, InitCond, LinSolver};

use super::rod::Rod;
use super::slab::{self, Slab};
use crate::launch::assert_same_on_all_ranks;

const TIMES: [f64; 3] = [0.0, 0.02, 0.05];

test_on_ranks! {[1, 2, 3, 4], fn every_solver_is_right_and_repeats_its_bits(world) {
    let rod = Rod::new(world);
    let [y0, yp0] = rod.start();
    let diagonal = |cj: f64, k| if rod.is_end(k) { 1.0 } else { cj + 2.0 * rod.weight() };
    let own = rod.builder(world).linsolver(LinSolver::spgmr()).prec_solvefn(|_, at, r, z| {
        (rod.owned.clone().enumerate()).for_each(|(i, k)| z[i] = r[i] / diagonal(at.cj, k));
    });
    let with_ilu = |solver: LinSolver| rod.builder(world).linsolver(solver.ilu_preconditioner());
    for builder in [rod.builder(world), own, with_ilu(LinSolver::spgmr()), with_ilu(LinSolver::spbcgs())] {
        let mut solver = builder.build().unwrap();
        let solution = solver.solve(TIMES, &y0, &yp0).unwrap();
        rod.assert_exact(TIMES[2], solution.values.y.row(2));
        assert_same_on_all_ranks(world, (solution.stats.steps, solution.stats.lin_iters));
        assert_eq!(solver.solve(TIMES, &y0, &yp0).unwrap().values, solution.values);

        let partition = solver.data().partition();
        assert_eq!((partition.owned(), partition.global_len()), (rod.owned.clone(), rod.global_len));
        let whole = solver.gather(&solution).unwrap();
        assert_eq!(whole.is_some(), world.rank() == 0);
        for whole in whole.iter().map(|whole| &whole.values) {
            assert_eq!(whole.y.dim(), (3, rod.global_len));
            for ((row, k), y) in whole.y.indexed_iter() {
                assert!((y - rod.exact(k, TIMES[row])).abs() < 2e-5);
                assert!((whole.ydot[[row, k]] + rod.decay() * y).abs() < 1e-2);
            }
        }
    }
}}

test_on_ranks! {[2, 3], fn cuts_add_few_iterations(world) {
    let [alone, shared] = [&SimpleCommunicator::self_comm(), world].map(|world| {
        let slab = Slab::new(world, 12);
        let [y0, yp0] = slab.start();
        slab.builder(world).build().unwrap().solve(slab::TIMES, y0, yp0).unwrap().stats.lin_iters
    });
    assert!(10 * shared < 12 * alone, "{shared} against {alone}");
}}

test_on_ranks! {[1, 2, 4], fn starts_constraints_events_and_quadratures_work(world) {
    let rod = Rod::new(world);
    let share = 0.5 * rod.total(0.0) / f64::from(world.size());
    // Only rank 0 has a constraint, and only it asks for the restart.
    let rank = world.rank();
    let mut solver = (rod.builder(world).algebraic_vars_idx(rod.algebraic()))
        .exclude_algvar_from_error(true)
        .compute_initcond(InitCond::Yp0)
        .constraints((rank == 0).then_some((3, Constraint::Positive)))
        .rootfn(1, |_, y, _, g| g[0] = y.iter().sum::<f64>() - share)
        .onroot(|event| {
            if rank == 0 {
                event.restart();
            }
            Action::Continue
        })
        .stop_times([0.01])
        .ontstop(|_| Action::Continue)
        .quadratures(1, |_, y, _, q| q[0] = y.iter().sum())
        .build()
        .unwrap();
    let [mut y0, _] = rod.start();
    rod.algebraic().into_iter().for_each(|end| y0[end] = 0.3);
    let solution = solver.solve_from([0.0, 0.1], y0).unwrap();
    rod.assert_exact(0.0, solution.values.y.row(0));
    rod.assert_exact(0.01, solution.tstop.y.row(0));
    rod.assert_exact(0.1, solution.values.y.row(1));
    assert_eq!((solution.roots.t.len(), solution.stats.restarts), (1, 1));
    assert!((solution.roots.t[0] - 2.0_f64.ln() / rod.decay()).abs() < 1e-5);
    let integral = solution.quadratures.as_ref().unwrap()[[1, 0]];
    assert!((integral - (rod.total(0.0) - rod.total(0.1)) / rod.decay()).abs() < 1e-5);
    assert_same_on_all_ranks(world, (&solution.roots.t, integral));
    if let Some(whole) = solver.gather(&solution).unwrap() {
        assert!((whole.roots.y.sum() - 0.5 * rod.total(0.0)).abs() < 1e-9);
    }
}}

test_on_ranks! {[2], fn a_constraint_on_one_rank_holds_all_back(world) {
    let (rank, rates) = (world.rank() as usize, [1.0, 1000.0]);
    let partition = Partition::new(world, 1, [0_usize; 0]).unwrap();
    let mut solver = Ida::distributed(partition, |_, y, yp, r| r[0] = yp[0] + rates[rank] * y[0])
        .atol(1e-2)
        .constraints((rank == 1).then_some((0, Constraint::NonNegative)))
        .build()
        .unwrap();
    let found = solver.solve([0.0, 0.01], [1.0], [-rates[rank]]).unwrap().values.y[[1, 0]];
    // One process with the dense solver has C IDA's bits.
    let [held, free] = [Some((1, Constraint::NonNegative)), None].map(|constraint| {
        let builder = Ida::builder(|_, y, yp, r| (0..2).for_each(|i| r[i] = yp[i] + rates[i] * y[i]));
        let mut solver = builder.atol(1e-2).constraints(constraint).build().unwrap();
        solver.solve([0.0, 0.01], [1.0; 2], rates.map(|rate| -rate)).unwrap().values.y[[1, rank]]
    });
    assert!((found - held).abs() < 1e-3 * (free - held).abs(), "{found} for {held}, not {free}");
}}

test_on_ranks! {[1, 3], fn stepping_and_streaming_work(world) {
    let rod = Rod::new(world);
    let [y0, yp0] = rod.start();
    let mut solver = rod.builder(world).build().unwrap();
    let mut rows = 0;
    let flag = solver.solve_each(TIMES, &y0, &yp0, |row| {
        rod.assert_exact(row.t, row.y);
        rows += 1;
    });
    assert_eq!((flag.unwrap(), rows), (Flag::Success, 3));

    solver.init_step(0.0, &y0, &yp0).unwrap();
    solver.set_tstop(0.01).unwrap();
    assert_eq!(solver.step(0.02).unwrap().flag, Flag::TstopReturn);
    solver.restart().unwrap();
    rod.assert_exact(0.02, &solver.step(0.02).unwrap().y);
    let step = solver.one_step(1.0).unwrap();
    rod.assert_exact(step.t, &step.y);
    solver.reinit(0.0, &y0, &yp0).unwrap();
    rod.assert_exact(0.01, &solver.step(0.01).unwrap().y);
}}

test_on_ranks! {[1, 2], fn a_ring_may_have_its_own_unknowns_as_ghosts(world) {
    let (first, n) = (6 * world.rank() as usize, 6 * world.size() as usize);
    let partition = Partition::new(world, 6, [(first + 6) % n]).unwrap();
    // The rate of a neighbour counts too: y[k]' + y[k + 1]' / 2 = y[k + 1] - y[k].
    let mut solver = Ida::distributed(partition, |_, y, yp, r| {
        (0..6).for_each(|i| r[i] = yp[i] + 0.5 * yp[i + 1] + y[i] - y[i + 1]);
    })
    .build()
    .unwrap();
    let y0 = [1.0, -1.0, 1.0, -1.0, 1.0, -1.0];
    let solution = solver.solve([0.0, 0.25], y0, y0.map(|y| -4.0 * y)).unwrap();
    assert!((solution.values.y[[1, 5]] + (-1.0_f64).exp()).abs() < 1e-4);
}}

test_on_ranks! {[2], fn equations_in_small_units_do_not_fool_gmres(world) {
    let rod = Rod::new(world);
    let [y0, yp0] = rod.start();
    let mut solver = Ida::distributed(rod.partition(world), |_, y, yp, r| {
        rod.residual(y, yp, r);
        r.iter_mut().for_each(|r| *r *= 1e-12);
    })
    .atol(1e-7)
    .linsolver(LinSolver::spgmr())
    .build()
    .unwrap();
    let solution = solver.solve(TIMES, y0, yp0).unwrap();
    rod.assert_exact(TIMES[2], solution.values.y.row(2));
    assert_same_on_all_ranks(world, &solution.recoveries);
}}
