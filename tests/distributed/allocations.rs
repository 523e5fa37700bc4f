//! Refuses each allocation of one rank in turn.

use sundials_ida::distributed::Partition;
use sundials_ida::mpi::collective::SystemOperation;
use sundials_ida::mpi::traits::{Communicator, CommunicatorCollectives};
use sundials_ida::refusals::ALLOWED;
use sundials_ida::{Error, ErrorKind, Ida, InitCond, LinSolver};

use crate::launch;

test_on_ranks! {[2], fn all_ranks_agree_on_a_refused_allocation(world) {
    let (rank, y0) = (world.rank() as usize, [1.0, 2.0, 3.0]);
    for linsolver in [LinSolver::default(), LinSolver::spgmr().ilu_preconditioner()] {
        let run = || -> Result<_, Error> {
            let partition = Partition::new(world, 3, [3 * (1 - rank)])?;
            let builder = Ida::distributed(partition, |_, y, yp, r| {
                (0..3).for_each(|i| r[i] = yp[i] + y[i] - y[i + 1]);
            });
            let mut solver = builder.rtol(1e-2).compute_initcond(InitCond::Yp0).linsolver(linsolver.clone()).build()?;
            let solution = solver.solve([0.0, 0.01], y0, [1.0, 1.0, -2.0])?;
            solver.gather(&solution).map(|_| solution.values)
        };
        let expected = run().unwrap();
        for allowed in 0.. {
            ALLOWED.set(Some(allowed).filter(|_| rank == 1));
            let outcome = run();
            let mut unused = 0;
            let left = u32::from(ALLOWED.take().is_some());
            world.all_reduce_into(&left, &mut unused, SystemOperation::sum());
            if unused > 0 {
                assert!(allowed > 20, "only {allowed} allocations were seen");
                break;
            }
            launch::assert_same_on_all_ranks(world, outcome.as_ref().err());
            match outcome {
                Ok(values) => assert_eq!(values, expected, "allocation {allowed}"),
                Err(error) => {
                    let found = (error.kind(), error.rank());
                    assert_eq!(found, (ErrorKind::OutOfMemory, Some(1)), "{allowed}: {error}");
                }
            }
        }
    }
}}
