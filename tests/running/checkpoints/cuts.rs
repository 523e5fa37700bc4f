//! Runs that are cut at random places, and at the worst ones, against the whole runs.

use fastrand::Rng;
use sundials_ida::anyhow::Result;
use sundials_ida::{
    Action, Builder, Checkpoint, Constraint, Crossing, Direction, Events, Flag, Ida, InitCond,
    Lagrangian, LinSolver, Model, Scalar, Solution,
};

const ROUNDS: u64 = 6;

/// What pieces of a run have in common with the whole.
#[derive(Debug, Default)]
struct Record {
    rows: Vec<(f64, Vec<f64>)>,
    crossings: Vec<(usize, Direction)>,
    root_times: Vec<f64>,
    root_slopes: Vec<f64>,
    stop_times: Vec<f64>,
}

impl Record {
    fn add(&mut self, piece: &Solution) {
        for (k, &t) in piece.values.t.iter().enumerate() {
            let mut row = piece.values.y.row(k).to_vec();
            row.extend(piece.quadratures.iter().flat_map(|all| all.row(k)));
            for all in piece
                .sensitivities
                .iter()
                .chain(&piece.initial_sensitivities)
            {
                row.extend(all.outer_iter().nth(k).unwrap());
            }
            self.rows.push((t, row));
        }
        for (crossings, &t) in piece.crossings.iter().zip(&piece.roots.t) {
            self.crossings
                .extend(crossings.iter().map(|c| (c.index, c.direction)));
            self.root_times.extend(crossings.iter().map(|_| t));
        }
        (self.root_slopes).extend(
            piece
                .root_sensitivities
                .iter()
                .flatten()
                .flat_map(|root| &root.t),
        );
        self.stop_times.extend(&piece.tstop.t);
    }
}

fn stored_and_read(saved: Checkpoint) -> Checkpoint {
    #[cfg(feature = "serde")]
    let saved = serde_json::from_str(&serde_json::to_string(&saved).unwrap()).unwrap();
    saved
}

/// `build` gives the solver whose handlers end with that action. The user data is carried along.
#[track_caller]
fn check_cuts<D: Clone + 'static>(
    build: impl Fn(Action) -> Builder<'static, D>,
    (y0, yp0): (&[f64], &[f64]),
    end: f64,
    tolerance: f64,
) {
    let solve = |action, times: &[f64]| {
        let mut solver = build(action).build().unwrap();
        let solution = solver.solve(times, y0, yp0).unwrap();
        (solver, solution)
    };
    let first = solve(Action::Continue, &[0.0, end]).1;
    let near = |a: f64, b: f64| (a - b).abs() <= tolerance * (1.0 + b.abs());
    for seed in 0..ROUNDS {
        let random = &mut Rng::with_seed(seed);
        let mut times: Vec<f64> = (0..6)
            .map(|_| end * random.f64())
            .chain([0.0, end])
            .collect();
        times.extend(first.tstop.t.iter().filter(|_| random.u8(..4) > 0));
        for &root in first.roots.t.iter().take(8) {
            let offset = f64::from(random.i8(-1..=1)) * 10_f64.powi(-random.i32(6..16));
            times.push(root * (1.0 + offset));
        }
        times.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        times.retain(|t| t.abs() <= end.abs());
        let (mut whole, mut pieces) = (Record::default(), Record::default());
        whole.add(&solve(Action::Continue, &times).1);

        let action = [Action::Continue, Action::Stop][seed as usize % 2];
        let mut next_cut = |done: usize| (done + random.usize(1..=2)).min(times.len());
        let (mut solver, mut piece) = solve(action, &times[..next_cut(0)]);
        loop {
            pieces.add(&piece);
            let done = pieces.rows.len();
            if done == times.len() {
                break;
            }
            let saved = stored_and_read(solver.checkpoint().unwrap());
            let data = solver.into_data();
            solver = build(action).build().unwrap();
            *solver.data_mut() = data;
            piece = (solver.resume(&saved, &times[done..next_cut(done)]))
                .unwrap_or_else(|error| panic!("seed {seed}, from {saved:?}: {error}"));
            assert!(piece.flag != Flag::Success || !piece.values.t.is_empty());
        }

        let events = format!(
            "seed {seed}: {:?} and {:?}",
            pieces.root_times, whole.root_times
        );
        assert_eq!(pieces.crossings, whole.crossings, "{events}");
        assert_eq!(pieces.stop_times, whole.stop_times, "seed {seed}");
        let all_near =
            |a: &[f64], b: &[f64]| a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| near(a, b));
        assert!(all_near(&pieces.root_times, &whole.root_times), "{events}");
        let slopes = (&pieces.root_slopes, &whole.root_slopes);
        assert!(all_near(slopes.0, slopes.1), "seed {seed}: {slopes:?}");
        for ((t, got), (_, expected)) in pieces.rows.iter().zip(&whole.rows) {
            // There a row may fall on either side of a jump.
            let is_at_root = whole.root_times.iter().any(|&root| near(*t, root));
            let agrees = all_near(got, expected);
            assert!(
                agrees || is_at_root,
                "seed {seed}, t = {t}: {got:?}, not {expected:?}"
            );
        }
    }
}

#[test]
fn a_ball_that_bounces_and_is_kicked() {
    for safeguards in [true, false] {
        let ball = |action| {
            let falling = (!safeguards).then_some(Direction::Falling);
            Ida::ode(|_t, y, f| f.copy_from_slice(&[y[1], -9.8]))
                .rtol(1e-8)
                .atol(1e-10)
                .safeguards(safeguards)
                .quadratures(1, |_t, y, _yp, q| q[0] = y[0])
                .ode_rootfn(2, |t, y, g| g.copy_from_slice(&[y[0], t - 1.5]))
                .root_directions([falling, None])
                .onroot(move |event| {
                    if event.crossings()[0].index == 0 {
                        event.y_mut()[1] *= -0.8;
                    }
                    action
                })
                .stop_times([0.1, 1.5, 10.0 / 3.0])
                .ontstop(move |kick| {
                    kick.y_mut()[1] += 1.0;
                    action
                })
        };
        check_cuts(ball, (&[4.9, 0.0], &[0.0, -9.8]), 6.0, 1e-5);
    }
}

#[test]
fn roots_of_an_algebraic_variable_with_no_marks() {
    for (end, rtol, safeguards) in [(9.0, 1e-5, true), (-9.0, 1e-9, true), (9.0, 1e-7, false)] {
        let oscillator = |action| {
            Ida::builder(|_t, y, yp, r| {
                r.copy_from_slice(&[yp[0] - y[1], yp[1] + y[0], y[2] - (3.0 * y[0]).exp()])
            })
            .rtol(rtol)
            .atol(rtol)
            .safeguards(safeguards)
            .rootfn(2, |_t, y, yp, g| {
                g.copy_from_slice(&[y[2] - 2.0, yp[0] + 0.5])
            })
            .onroot(move |_| action)
        };
        check_cuts(
            oscillator,
            (&[0.0, 1.0, 1.0], &[1.0, 0.0, 3.0]),
            end,
            1e3 * rtol,
        );
    }
}

#[test]
fn a_thermostat_whose_mode_is_user_data() {
    let thermostat = |action| {
        let room = Ida::mass_form_with(true, &[("T", 1.0), ("power", 0.0)], |on, _t, y, f| {
            f.copy_from_slice(&[y[1] - y[0], 30.0 * f64::from(*on) - y[1]])
        });
        room.rtol(1e-8)
            .rootfn_with(2, |on, _t, y, _yp, g| {
                g.copy_from_slice(&[y[0] - if *on { 22.0 } else { 18.0 }, y[1] - 15.0])
            })
            .onroot(move |event| {
                if event.crossings()[0].index == 0 {
                    *event.data_mut() ^= true;
                    event.restart();
                }
                action
            })
    };
    check_cuts(thermostat, (&[20.0, 30.0], &[10.0, 0.0]), 2.0, 1e-5);
}

#[test]
fn an_input_that_jumps_at_a_stop_time_with_no_restart() {
    let stepped = |action| {
        Ida::builder(|t, y, yp, r| {
            let input = f64::from(t >= 1.0) + f64::from(t > 2.0);
            r.copy_from_slice(&[yp[0] + y[0] - y[1], y[1] - input])
        })
        .rtol(1e-8)
        .atol(1e-8)
        .stop_times([1.0, 2.0])
        .ontstop(move |_| action)
    };
    check_cuts(stepped, (&[1.0, 0.0], &[-1.0, 0.0]), 3.0, 1e-5);
}

#[test]
fn stiff_kinetics_over_many_decades() {
    for linsolver in [LinSolver::dense(), LinSolver::spgmr().ilu_preconditioner()] {
        let robertson = |action| {
            Ida::builder(|_t, y, yp, r| {
                r[0] = yp[0] + 0.04 * y[0] - 1e4 * y[1] * y[2];
                r[1] = yp[1] - 0.04 * y[0] + 1e4 * y[1] * y[2] + 3e7 * y[1] * y[1];
                r[2] = y[0] + y[1] + y[2] - 1.0;
            })
            .linsolver(linsolver.clone())
            .constraints([(1, Constraint::NonNegative)])
            .rootfn(2, |_t, y, _yp, g| {
                g.copy_from_slice(&[y[0] - 1e-4, y[2] - 0.01])
            })
            .onroot(move |_| action)
        };
        check_cuts(
            robertson,
            (&[1.0, 0.0, 0.0], &[-0.04, 0.04, 0.0]),
            4e10,
            1e-4,
        );
    }
}

#[test]
fn a_solution_below_the_default_atol() {
    let minute = |action| {
        Ida::ode(|_t, y, f| f.copy_from_slice(&[y[1], -y[0]]))
            .ode_rootfn(1, |_t, y, g| g[0] = 1e15 * y[0] - 0.5)
            .onroot(move |_| action)
    };
    check_cuts(minute, (&[1e-15, 0.0], &[0.0, -1e-15]), 9.0, 1e-4);
}

/// x' = z - p₀x and z = x²/4, with an inflow from t = p₁ on.
#[derive(Clone)]
struct Tank;

impl Model for Tank {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] + p[0] * y[0] - y[1];
        r[1] = y[1] - y[0] * y[0] / 4.0 - if t >= p[1] { 0.5 } else { 0.0 };
        Ok(())
    }
}

#[test]
fn sensitivities_across_a_switch_at_a_stop_time() {
    for begin in [Ida::autodiff, Ida::any_index] {
        let tank = |action| {
            begin(Tank)
                .params([1.5, 1.0])
                .rtol(1e-9)
                .sensitivities(true)
                .initial_sensitivities([0])
                .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 1.2)
                .onroot(move |_| action)
                .stop_times([1.0])
                .ontstop(move |_| action)
        };
        check_cuts(tank, (&[2.0, 1.0], &[-2.0, -2.0]), 3.0, 1e-6);
    }
}

/// Gravity p₀ and restitution p₁. The second root is set off by each bounce, and takes its toll too.
#[derive(Clone)]
struct Ball(Action);

impl Model for Ball {
    fn residual<S: Scalar>(&self, _: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r.copy_from_slice(&[yp[0] - y[1], yp[1] + p[0]]);
        Ok(())
    }
}

impl Events for Ball {
    fn root_count(&self) -> usize {
        2
    }

    fn roots<S: Scalar>(&self, _: S, y: &[S], _: &[S], g: &mut [S]) -> Result<()> {
        g.copy_from_slice(&[y[0], y[1] - 1.0]);
        Ok(())
    }

    fn reset<S: Scalar>(&self, crossing: Crossing, _: S, y: &mut [S], p: &[S]) -> Result<Action> {
        y[1] *= if crossing.index == 0 { -p[1] } else { p[1] };
        Ok(self.0)
    }
}

#[test]
fn sensitivities_across_resets() {
    for begin in [Ida::autodiff, Ida::any_index] {
        let ball = |action| {
            begin(Ball(action))
                .model_events()
                .root_directions([None, Some(Direction::Rising)])
                .params([9.8, 0.9])
                .rtol(1e-9)
                .sensitivities(true)
                .initial_sensitivities([0])
        };
        check_cuts(ball, (&[4.9, 0.0], &[0.0, -9.8]), 4.5, 1e-5);
    }
}

#[test]
fn sensitivities_across_a_switch_that_a_handler_makes() {
    let heater = |action| {
        Ida::mass_form_with(1.0, &[("T", 1.0)], |sign, _t, y, f| {
            f[0] = 3.0 * *sign - y[0]
        })
        .rtol(1e-8)
        .initial_sensitivities([0])
        .rootfn_with(1, |sign, _t, y, _yp, g| g[0] = y[0] - *sign)
        .onroot(move |event| {
            *event.data_mut() *= -1.0;
            event.restart();
            action
        })
    };
    check_cuts(heater, (&[0.5], &[2.5]), 2.0, 1e-5);
}

#[test]
fn sensitivities_of_a_steady_start() {
    let forced = |_| {
        Ida::parametric(|t, y, yp, p, r| r[0] = yp[0] + p[0] * y[0] - 1.0 - t * t)
            .params([2.0])
            .rtol(1e-8)
            .compute_initcond(InitCond::Y0)
            .sensitivities(true)
    };
    check_cuts(forced, (&[1.0], &[0.0]), 2.0, 1e-5);
}

/// Of length p₀, with its constraint on the positions, or on those and the velocities at index 2.
#[derive(Clone)]
struct Pendulum {
    stabilised: bool,
}

impl Model for Pendulum {
    fn residual<S: Scalar>(&self, _: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] - y[2];
        r[1] = yp[1] - y[3];
        r[2] = yp[2] + y[4] * y[0];
        r[3] = yp[3] + y[4] * y[1] + 9.8;
        r[4] = y[0] * y[0] + y[1] * y[1] - p[0] * p[0];
        if self.stabilised {
            (r[0], r[1]) = (r[0] + y[5] * y[0], r[1] + y[5] * y[1]);
            r[5] = y[0] * y[2] + y[1] * y[3];
        }
        Ok(())
    }
}

impl Lagrangian for Pendulum {
    fn coordinates(&self) -> Vec<String> {
        vec!["x".into(), "y".into()]
    }

    fn lagrangian<S: Scalar>(&self, _: S, q: &[S], v: &[S], _: &[S]) -> Result<S> {
        Ok(0.5 * (v[0] * v[0] + v[1] * v[1]) - 9.8 * q[1])
    }

    fn holonomic_names(&self) -> Vec<String> {
        vec!["rod".into()]
    }

    fn holonomic<S: Scalar>(&self, _: S, q: &[S], p: &[S], g: &mut [S]) -> Result<()> {
        g[0] = p[0] - q[0].hypot(q[1]);
        Ok(())
    }
}

#[test]
fn index_2_as_it_is() {
    let pendulum = |action| {
        Ida::autodiff(Pendulum { stabilised: true })
            .params([1.0])
            .rtol(1e-8)
            .atol(1e-8)
            .algebraic_vars_idx([4, 5])
            .exclude_algvar_from_error(true)
            .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
            .onroot(move |_| action)
    };
    let start = [
        [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, -9.8, 0.0, 0.0],
    ];
    check_cuts(pendulum, (&start[0], &start[1]), 2.0, 1e-4);
}

#[test]
fn index_3_with_a_wall_and_a_rod_that_is_shortened() {
    let pendulum = |action| {
        Ida::any_index(Pendulum { stabilised: false })
            .params([1.0])
            .rtol(1e-8)
            .atol(1e-8)
            .hold_idx([0, 2])
            .quadratures(1, |_t, y, _yp, q| q[0] = y[4])
            .rootfn(1, |_t, y, _yp, g| g[0] = y[0] + 0.2)
            .onroot(move |wall| {
                wall.y_mut()[2] *= -0.9;
                action
            })
            .stop_times([1.2])
            .ontstop(move |event| {
                event.params_mut()[0] = 0.9;
                action
            })
    };
    check_cuts(
        pendulum,
        (&[0.8, -0.5, 0.0, 0.0, 0.0], &[0.0; 5]),
        2.5,
        1e-5,
    );
}

#[test]
fn a_lagrangian_with_sensitivities() {
    let pendulum = |action| {
        Ida::lagrangian(Pendulum { stabilised: false })
            .params([1.0])
            .rtol(1e-8)
            .atol(1e-8)
            .hold(["x"])
            .sensitivities(true)
            .initial_sensitivities([0])
            .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
            .onroot(move |_| action)
    };
    check_cuts(
        pendulum,
        (&[0.8, -0.5, 0.0, 0.0, 0.0], &[0.0; 5]),
        1.0,
        1e-5,
    );
}
