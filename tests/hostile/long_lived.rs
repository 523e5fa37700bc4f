//! What a long-lived process needs: deadlines, limits, flat memory and silence.

use std::process::Command;
use std::time::{Duration, Instant};

use sundials_ida::ErrorKind::{Cancelled, LimitExceeded, OutOfMemory};
use sundials_ida::anyhow::ensure;
use sundials_ida::{Action, Builder, CancelToken, Ida, InitCond, LinSolver};

use crate::common::checks::*;

/// Runs `work` in a process of its own, with 2 GB of address space, and checks that it prints
/// nothing.
fn isolated(work: impl FnOnce()) {
    if std::env::var_os("ISOLATED_TEST").is_some() {
        return work();
    }
    let output = Command::new("sh")
        .args([
            "-c",
            r#"ulimit -v 2000000 && exec "$0" --exact "$1" --quiet --nocapture"#,
        ])
        .arg(std::env::current_exe().unwrap())
        // The harness names each thread after its test.
        .arg(std::thread::current().name().unwrap())
        .env("ISOLATED_TEST", "1")
        // Errors would otherwise each capture a backtrace, and threads reserve address space.
        .env("RUST_BACKTRACE", "0")
        .env("MALLOC_ARENA_MAX", "1")
        // SUNDIALS' own set-up would obey these, and crash on the first.
        .env("SUNLOGGER_ERROR_FILENAME", "no/such/folder/errors.log")
        .env("SUNLOGGER_WARNING_FILENAME", "stdout")
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{}\n{out}{err}",
        output.status
    );
    let from_harness =
        |line: &str| ["", ".", "running 1 test"].contains(&line) || line.starts_with("test ");
    assert!(
        err.is_empty() && out.lines().all(from_harness),
        "{out}{err}"
    );
}

#[test]
fn a_deadline_ends_the_run_at_the_next_callback_and_can_be_lifted() {
    for linsolver in all_solvers() {
        let builder = Ida::builder_with(None, |deadline: &mut Option<Instant>, t, y, yp, r| {
            if let Some(deadline) = deadline.take_if(|_| t > 0.5) {
                std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
            }
            decay_residual(t, y, yp, r);
        });
        let mut solver = builder.linsolver(linsolver).rtol(1e-8).build().unwrap();
        solver.set_deadline(Instant::now());
        assert!(
            failure(solver.solve([0.0, 1.0], Y0, YP0), Cancelled, &["deadline"])
                .partial()
                .is_none()
        );

        solver.set_deadline(None);
        solver.init_step(0.0, Y0, YP0).unwrap();
        let deadline = Instant::now() + Duration::from_millis(20);
        *solver.data_mut() = Some(deadline);
        solver.set_deadline(deadline);
        let error = failure(solver.step(1.0), Cancelled, &["deadline", "set_deadline"]);
        assert!(error.t().unwrap() < 0.6);
        solver.set_deadline(None);
        assert_near(solver.step(1.0).unwrap().y[0], (-1.0_f64).exp(), 1e-6);
    }
}

#[test]
fn another_thread_cancels_an_endless_run() {
    let (token, (rows, received)) = (CancelToken::new(), std::sync::mpsc::sync_channel(0));
    let mut solver = decay().build().unwrap();
    solver.set_cancel(token.clone());
    // Repeating one time calls no callback of the model.
    let times = std::iter::repeat(0.0);
    let worker = std::thread::spawn(move || {
        solver.solve_each(times, Y0, YP0, |_| rows.send(()).unwrap_or_default())
    });
    received.iter().take(100).for_each(drop);
    token.cancel();
    drop(received);
    failure(worker.join().unwrap(), Cancelled, &["cancelled"]);
}

#[test]
fn progress_is_reported_for_every_step() {
    let mut reports = Vec::new();
    let builder = decay().progress(|progress| reports.push(*progress));
    let stats = builder
        .build()
        .unwrap()
        .solve([0.0, 0.5, 1.0], Y0, YP0)
        .unwrap()
        .stats;
    assert_eq!(reports.len() as u64, stats.steps);
    reports
        .windows(2)
        .for_each(|pair| assert_near(pair[0].t + pair[1].step_size, pair[1].t, 1e-15));
    assert_eq!(reports.last().unwrap().t, stats.current_time);
}

fn ticking<'a>() -> Builder<'a> {
    let builder = decay().rootfn(1, |t, _y, _yp, g| g[0] = (10.0 * t).sin());
    builder.onroot(|_| Action::Continue).max_step_size(0.1)
}

#[test]
fn each_limit_names_itself_and_an_alternative() {
    let run = |builder: Builder<'_>, words| {
        failure(
            builder.build().unwrap().solve([0.0, 0.1, 9.0], Y0, YP0),
            LimitExceeded,
            words,
        )
    };
    let error = run(
        ticking().max_events(5),
        &["5 events", "max_events", "solve_each"],
    );
    assert_eq!(error.partial().unwrap().roots.t.len(), 5);
    run(
        ticking().max_output_bytes(500),
        &["events", "max_output_bytes"],
    );
    run(
        decay().max_output_bytes(100),
        &["3 output times", "max_output_bytes", "solve_each"],
    );
    let error = run(
        decay().dense_output(true).max_output_bytes(10_000),
        &["dense output", "max_output_bytes"],
    );
    assert_near(
        error.partial().unwrap().at(0.05).unwrap().y[0],
        (-0.05_f64).exp(),
        1e-6,
    );
    for linsolver in all_solvers() {
        run(
            decay().linsolver(linsolver).max_matrix_bytes(8),
            &["max_matrix_bytes"],
        );
    }
}

fn solve_large(builder: Builder<'_>, n: usize, rows: usize) -> Result<usize, sundials_ida::Error> {
    let (times, y0) = (
        (0..rows).map(|k| 1e-3 * k as f64),
        std::iter::repeat_n(1.0, n),
    );
    let solution = builder.build()?.solve(times, y0.clone(), y0.map(|y| -y))?;
    Ok(solution.values.t.len())
}

#[test]
#[cfg(target_os = "linux")]
fn sizes_beyond_memory_give_errors() {
    isolated(|| {
        let with = |linsolver| Ida::builder(uncoupled).linsolver(linsolver);
        let lean = || with(LinSolver::band(0, 0));
        let advice = [
            "200000 unknowns",
            "298.0 GiB",
            "LinSolver::auto()",
            "max_matrix_bytes",
        ];
        failure(
            solve_large(with(LinSolver::dense()), 200_000, 2),
            LimitExceeded,
            &advice,
        );

        // Taking most of the address space first keeps the sizes below small and quick.
        let mut taken: Vec<Vec<u8>> = Vec::with_capacity(200);
        let mut block = Vec::new();
        while block.try_reserve_exact(16 << 20).is_ok() {
            taken.push(std::mem::take(&mut block));
        }
        taken.truncate(taken.len() - 3);
        let all_coupled = Ida::builder(|_t, y, yp, r| {
            let mean = y.iter().sum::<f64>() / y.len() as f64;
            r.iter_mut().zip(yp).for_each(|(r, yp)| *r = yp + mean);
        });
        for (builder, n, rows) in [
            (lean(), 100_000_000, 1),
            (lean(), 700_000, 2),
            (lean(), 400_000, 2),
            (lean(), 1000, 100_000),
            (lean(), 1, 100_000_000),
            (with(LinSolver::dense()), 16_000, 2),
            (with(LinSolver::band(500, 500)), 100_000, 2),
            (with(LinSolver::spgmr().maxl(2000)), 50_000, 2),
            (with(LinSolver::spfgmr().maxl(2000)), 50_000, 2),
            (with(LinSolver::spgmr().maxl(10_000)), 10_000, 2),
            (
                with(LinSolver::spgmr().band_preconditioner(500, 500)),
                50_000,
                2,
            ),
            (with(LinSolver::auto()), 400_000, 2),
            (all_coupled.linsolver(LinSolver::auto()), 4000, 2),
            (lean().rootfn(4_000_000, uncoupled), 1, 2),
            (lean().rootfn(900_000, uncoupled), 1, 2),
            (lean().quadratures(1_500_000, uncoupled), 1, 2),
            (lean().initial_sensitivities(0..1000), 5000, 2),
            (
                lean()
                    .dense_output(true)
                    .max_step_size(1e-7)
                    .max_steps(usize::MAX),
                10_000,
                2,
            ),
        ] {
            failure(solve_large(builder, n, rows), OutOfMemory, &["memory"]);
        }
        let name = "x".repeat(1000);
        failure(
            lean().names(std::iter::repeat_n(&name, 200_000)).build(),
            OutOfMemory,
            &[],
        );
        assert_eq!(solve_large(lean(), 1000, 2).unwrap(), 2);
        std::hint::black_box(taken);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_flat_over_a_hundred_thousand_runs() {
    fn resident_pages() -> u64 {
        let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
        statm.split(' ').nth(1).unwrap().parse().unwrap()
    }
    isolated(|| {
        let solvers = all_solvers().into_iter().map(|linsolver| {
            let builder = Ida::builder_with(0, |round, t, y, yp, r| {
                if t > 0.002 && *round % 6 == 0 {
                    inject_panic();
                }
                ensure!(t <= 0.002 || *round % 6 != 1, "too late");
                decay_residual(t, y, yp, r);
                Ok(())
            });
            builder.linsolver(linsolver).rtol(1e-2).build().unwrap()
        });
        let mut solvers: Vec<_> = solvers.collect();
        let mut run = |rounds: std::ops::Range<usize>| {
            for round in rounds {
                let count = solvers.len();
                let solver = &mut solvers[round / 6 % count];
                *solver.data_mut() = round;
                let outcome = survive(|| solver.solve([0.0, 0.01], Y0, YP0).is_ok());
                assert_eq!(outcome, (round % 6 > 0).then_some(round % 6 > 1));
            }
            resident_pages()
        };
        let (warm, end) = (run(0..2000), run(2000..102_000));
        // The smallest block lost in every failed run would add up to 250 pages.
        assert!(end <= warm + 32, "from {warm} to {end} pages");
    });
}

/// Makes IDA warn at its first step, and fail at its twentieth.
fn talkative<'a>() -> Builder<'a> {
    decay().rootfn(1, |_t, _y, _yp, g| g[0] = 0.0).max_steps(20)
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_printed() {
    isolated(|| {
        for linsolver in all_solvers() {
            let impossible =
                Ida::builder(|_t, _y, _yp, r| r.fill(1.0)).compute_initcond(InitCond::Y0);
            for builder in [talkative(), decay().rtol(1e-20).atol(0.0), impossible] {
                let mut solver = builder.linsolver(linsolver.clone()).build().unwrap();
                assert!(solver.solve([0.0, 9.0], Y0, YP0).is_err());
            }
        }
    });
}

#[test]
fn the_handler_receives_warnings_and_errors() {
    let mut messages = Vec::new();
    let builder = talkative().err_handler(|message| messages.push(message.clone()));
    assert_eq!(
        builder
            .build()
            .unwrap()
            .solve([0.0, 9.0], Y0, YP0)
            .unwrap_err()
            .code(),
        Some(-1)
    );
    let [warning, error] = &messages[..] else {
        panic!("{messages:?}")
    };
    assert!(
        warning.code == 99 && warning.text.contains("root functions"),
        "{warning:?}"
    );
    assert!(
        error.code < 0 && error.function == "IDASolve" && error.text.contains("mxstep"),
        "{error:?}"
    );
}

#[cfg(feature = "tracing")]
mod traced {
    use std::fmt::{Debug, Write};
    use std::sync::{Arc, Mutex};

    use tracing::span::{Attributes, Id, Record};
    use tracing::{Event, Metadata, Subscriber, field};

    use super::{Y0, YP0, talkative};

    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<String>>);

    impl Log {
        fn note(&self, text: impl std::fmt::Display) -> Self {
            write!(self.0.lock().unwrap(), "{text} ").unwrap();
            self.clone()
        }
    }

    impl field::Visit for Log {
        fn record_debug(&mut self, field: &field::Field, value: &dyn Debug) {
            self.note(format_args!("{field}={value:?}"));
        }
    }

    impl Subscriber for Log {
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            true
        }

        fn new_span(&self, span: &Attributes<'_>) -> Id {
            span.record(&mut self.note(span.metadata().name()));
            Id::from_u64(1)
        }

        fn record(&self, _: &Id, values: &Record<'_>) {
            values.record(&mut self.clone());
        }

        fn record_follows_from(&self, _: &Id, _: &Id) {}

        fn event(&self, event: &Event<'_>) {
            event.record(&mut self.note(event.metadata().level()));
        }

        fn enter(&self, _: &Id) {
            self.note("{");
        }

        fn exit(&self, _: &Id) {
            self.note("}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_solve_is_a_span_and_a_warning_is_an_event() {
        // Other threads would race with `tracing`'s cache of which call sites are wanted.
        super::isolated(|| {
            let log = Log::default();
            tracing::subscriber::with_default(log.clone(), || {
                talkative().build().unwrap().solve([0.0, 9.0], Y0, YP0)
            })
            .unwrap_err();
            let log = log.0.lock().unwrap();
            assert!(
                log.starts_with("solve n=2 t0=0.0 { WARN") && log.contains("root functions"),
                "{log}"
            );
            assert!(log.ends_with("steps=20 outcome=TooMuchWork } "), "{log}");
        });
    }
}
