//! A test that starts itself again on several ranks.

use std::env;
use std::panic::catch_unwind;
use std::process::Command;
use std::sync::Mutex;

use sundials_ida::mpi::topology::SimpleCommunicator;
use sundials_ida::mpi::traits::{Communicator, CommunicatorCollectives};

const IS_RANK: &str = "SUNDIALS_IDA_TEST_RANK";

/// Defines a test whose body runs on each rank of a job, for each of these numbers of ranks.
macro_rules! test_on_ranks {
    ($sizes:expr, fn $name:ident($world:ident) $body:block) => {
        #[test]
        fn $name() {
            let path = concat!(module_path!(), "::", stringify!($name));
            crate::launch::on_ranks(path, &$sizes, |$world| $body);
        }
    };
}

/// Gives what the ranks have printed, or nothing on a rank.
pub fn on_ranks(path: &str, sizes: &[usize], body: fn(&SimpleCommunicator)) -> Option<String> {
    in_job(path, sizes, || {
        let universe = sundials_ida::mpi::initialize().unwrap();
        if catch_unwind(|| body(&SimpleCommunicator::world())).is_err() {
            universe.world().abort(1);
        }
    })
}

/// The same, for a body that starts MPI itself.
pub fn in_job(path: &str, sizes: &[usize], body: impl FnOnce()) -> Option<String> {
    if env::var_os(IS_RANK).is_some() {
        body();
        return None;
    }
    // Ranks wait busily, so jobs side by side would slow each other a hundredfold.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let name = path.split_once("::").unwrap().1;
    let mut printed = String::new();
    for size in sizes {
        let job = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../scripts/mpiexec.sh"
        ))
        .arg(size.to_string())
        .arg(env::current_exe().unwrap())
        .args(["--exact", name, "--nocapture"])
        .env(IS_RANK, "1")
        .output()
        .unwrap();
        let [out, err] = [&job.stdout, &job.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let passed = job.status.success() && out.matches("1 passed").count() == *size;
        assert!(passed, "on {size} ranks, {}:\n{out}\n{err}", job.status);
        printed += &out;
    }
    Some(printed)
}

#[track_caller]
pub fn assert_same_on_all_ranks(world: &SimpleCommunicator, value: impl std::fmt::Debug) {
    let text = format!("{value:?}");
    let mine = format!("{text:<2000}").into_bytes();
    let mut all = vec![0; 2000 * world.size() as usize];
    world.all_gather_into(&mine[..2000], &mut all[..]);
    for other in all.chunks(2000) {
        assert_eq!(String::from_utf8_lossy(other).trim_end(), text);
    }
}
