//! Branches at which something jumps, and events, with sensitivities across both.

use sundials_ida::ndarray::s;
use sundials_ida::{
    Action, Builder, Crossing, ErrorKind, Events, Ida, Lagrangian, Model, Scalar, Solution,
    anyhow::Result,
};

use super::models::*;

/// Checks the rows and the sensitivities to the parameters `p` against a closed form.
#[track_caller]
fn assert_follows<const N: usize, const P: usize>(
    run: &Solution,
    p: [f64; P],
    exact: impl Fn(f64, [f64; P]) -> [f64; N],
) {
    for (row, &t) in run.values.t.iter().enumerate() {
        assert_near(run.values.y.slice(s![row, ..N]), &exact(t, p), 1e-6);
        for (k, found) in (0..P).filter_map(|k| Some((k, run.sensitivities.as_ref()?))) {
            let moved = |value| {
                exact(
                    t,
                    std::array::from_fn(|i| [p[i], value][usize::from(i == k)]),
                )
            };
            assert_near(found.slice(s![row, ..N, k]), &slope(moved, p[k]), 2e-5);
        }
    }
}

fn tight<D: 'static>(builder: Builder<'static, D>) -> Builder<'static, D> {
    builder.rtol(1e-10).atol(1e-10)
}

/// Capacitors of 1 and 3 lie in series across a source, and a resistor of 1 across the second.
macro_rules! divider {
    (|$t:ident, $p:ident| $source:expr) => {
        Ida::any_index(model!(|$t, y, yp, $p| [
            yp[0] - yp[1] - y[2],
            yp[1] - yp[0] + 3.0 * yp[1] + y[1],
            y[0] - $source,
        ]))
    };
}

/// The voltages after the source has stepped by these heights at these times.
fn divided(t: f64, steps: impl IntoIterator<Item = (f64, f64)>) -> [f64; 2] {
    let past = steps.into_iter().filter(|&(time, _)| time < t);
    past.fold([0.0; 2], |[top, middle], (time, height)| {
        [
            top + height,
            middle + height / 4.0 * ((time - t) / 4.0).exp(),
        ]
    })
}

#[test]
fn a_source_that_steps_shares_its_charge() {
    fn check<D: 'static>(builder: impl Fn() -> Builder<'static, D>) {
        for (stops, restarts, sensitivities) in [
            (false, false, false),
            (true, false, false),
            (true, true, false),
            (false, false, true),
        ] {
            let builder = (tight(builder()).params([1.0, 2.0]))
                .sensitivities(sensitivities)
                .stop_times(if stops { vec![1.0] } else { vec![] })
                .ontstop(move |event| {
                    if restarts {
                        event.restart();
                    }
                    Action::Continue
                });
            let run = builder.build().unwrap().solve_from(times(3.0, 4), [0.0; 3]);
            assert_follows(&run.unwrap(), [1.0, 2.0], |t, p| divided(t, [(p[0], p[1])]));
        }
    }
    check(|| divider!(|t, p| if t < p[0] { S::from(0.0) } else { p[1] }));
    check(|| divider!(|t, p| if t <= p[0] { S::from(0.0) } else { p[1] }));
    check(|| divider!(|t, p| p[1] * ((t - p[0]).signum() + 1.0) / 2.0));
}

#[test]
fn stepping_may_land_on_a_switch_again_and_again() {
    let mut solver = divider!(|t, p| f64::from(t >= 1.0)).build().unwrap();
    solver.init_step(0.0, [0.0; 3], [0.0; 3]).unwrap();
    assert_near(&solver.step(1.0_f64.next_down()).unwrap().y, &[0.0; 3], 0.0);
    for t in [1.0, 1.0, 1.0_f64.next_up()] {
        assert_near(&solver.step(t).unwrap().y, &[1.0, 0.25, 0.0625], 1e-13);
    }
}

#[test]
fn no_pulse_of_a_train_is_missed() {
    let train = divider!(|t, p| f64::from((t + 0.2) % 0.3 < 1e-3));
    let run = tight(train).dense_output(true).build().unwrap();
    let run = { run }.solve_from([0.0, 30.0], [0.0; 3]).unwrap();
    let starts = (0..100).map(|k| 0.1 + 0.3 * f64::from(k));
    let edges = starts.flat_map(|t| [(t, 1.0), (t + 1e-3, -1.0)]);
    for t in [0.1005, 14.0, 15.1005, 30.0] {
        let found = run.at(t).unwrap().y;
        assert_near(found.iter().take(2), &divided(t, edges.clone()), 1e-8);
    }
}

#[test]
fn a_drive_that_sets_off_at_once_keeps_the_momentum() {
    // It pushes masses of 1 and 3 apart.
    let pushed = model!(|t, y, yp, p| [
        yp[0] - y[2],
        yp[1] - y[3],
        yp[2] - y[4],
        3.0 * yp[3] + y[4],
        y[0] - y[1] - p[1] * (t - p[0]).max(0.0),
    ]);
    let builder = tight(Ida::any_index(pushed)).params([1.1, 2.0]);
    let mut solver = builder.sensitivities(true).build().unwrap();
    let run = solver.solve_from(times(3.0, 6), [0.0; 5]).unwrap();
    assert_follows(&run, [1.1, 2.0], |t, [start, speed]| {
        let speed = if t < start { 0.0 } else { speed };
        let gap = speed * (t - start);
        [0.75 * gap, -0.25 * gap, 0.75 * speed, -0.25 * speed, 0.0]
    });
}

/// The place and the velocity on the unit circle, from an angle beyond `WALL` and its rate.
fn on_circle([angle, rate]: [f64; 2]) -> [f64; 4] {
    let (sin, cos) = (WALL + angle).sin_cos();
    [cos, sin, -sin * rate, cos * rate]
}

const WALL: f64 = 0.4;

/// A bead on a circle, which a constant force `p[0]` pulls towards `WALL` from either side. If there
/// are events, it bounces there with `p[1]` of its speed, and the reset writes this many velocities.
struct Bead(usize);

impl Lagrangian for Bead {
    fn coordinates(&self) -> Vec<String> {
        names(["x", "y"])
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], p: &[S]) -> Result<S> {
        let angle = q[1].atan2(q[0]) - WALL;
        let height = if self.0 == 0 { angle.abs() } else { angle };
        Ok(0.5 * (v[0] * v[0] + v[1] * v[1]) - p[0] * height)
    }

    fn holonomic_names(&self) -> Vec<String> {
        names(["wire"])
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        g[0] = 1.0 - q[0].hypot(q[1]);
        Ok(())
    }
}

impl Events for Bead {
    fn root_count(&self) -> usize {
        1
    }

    fn roots<S: Scalar>(&self, _t: S, y: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        assert_eq!(y.len(), 5);
        g[0] = y[1] - WALL.sin();
        Ok(())
    }

    fn reset<S: Scalar>(&self, _: Crossing, _t: S, y: &mut [S], p: &[S]) -> Result<Action> {
        assert_eq!(y.len(), 5);
        y[2..][..self.0].iter_mut().for_each(|v| *v *= -p[1]);
        Ok(Action::Continue)
    }
}

/// Dropped from an angle of 1. Each time that it reaches 0, its rate is multiplied by `factor`.
fn dropped(mut t: f64, force: f64, factor: f64) -> [f64; 4] {
    let mut rate = -(2.0 * force).sqrt();
    t += rate / force;
    if t < 0.0 {
        return on_circle([rate * t - force * t * t / 2.0, rate - force * t]);
    }
    loop {
        rate *= factor;
        let (flight, pull) = (2.0 * rate.abs() / force, force.copysign(rate));
        if t < flight {
            return on_circle([rate * t - pull * t * t / 2.0, rate - pull * t]);
        }
        (t, rate) = (t - flight, -rate);
    }
}

fn released() -> Vec<f64> {
    on_circle([1.0, 0.0]).into_iter().chain([0.0]).collect()
}

#[test]
fn a_kink_in_a_potential_is_a_jump_of_the_force() {
    for sensitivities in [false, true] {
        let builder = tight(Ida::lagrangian(Bead(0))).params([3.0]);
        let mut solver = builder.sensitivities(sensitivities).build().unwrap();
        let run = solver.solve_from(times(6.0, 12), released()).unwrap();
        assert_follows(&run, [3.0], |t, [force]| dropped(t, force, 1.0));
    }
}

#[test]
fn resets_are_in_the_variables_of_the_user_and_sensitivities_follow() {
    for (written, sensitivities) in [(1, false), (1, true), (2, true)] {
        let builder = tight(Ida::lagrangian(Bead(written))).params([3.0, 0.8]);
        let builder = builder.model_events().sensitivities(sensitivities);
        let run = builder
            .build()
            .unwrap()
            .solve_from(times(3.6, 9), released());
        let run = run.unwrap();
        assert_eq!(run.roots.t.len(), 3);
        assert_follows(&run, [3.0, 0.8], |t, p| dropped(t, p[0], -p[1]));
        if sensitivities {
            let first = run.root_sensitivities[0].as_ref().unwrap();
            assert_near(&first.t, &[-(2.0_f64 / 3.0).sqrt() / 6.0, 0.0], 1e-6);
            // The wire pulls with the square of the speed, which is twice the force.
            let [_, _, u, v] = on_circle([0.0, -(6.0_f64.sqrt().recip())]);
            assert_near(first.y.column(0), &[0.0, 0.0, u, v, 2.0], 1e-6);
        }
    }
}

#[test]
fn a_root_on_a_multiplier_moves_with_the_parameters() {
    let builder = tight(Ida::lagrangian(Bead(1))).params([3.0]);
    let builder = builder.rootfn(1, |_t, y, _yp, g| g[0] = y[4] - 1.0);
    let mut solver = builder.sensitivities(true).build().unwrap();
    let run = solver.solve_from([0.0, 1.0], released()).unwrap();
    assert_near(&run.roots.t, &[1.0 / 3.0], 1e-7);
    let moves = run.root_sensitivities[0].as_ref().unwrap();
    assert_near(&moves.t, &[-1.0 / 9.0], 1e-6);
}

#[test]
fn a_branch_on_a_multiplier_is_located() {
    // The last variable counts the time for which the force on a led mass is above a half.
    let led = model!(|t, y, yp, p| [
        yp[0] - y[1],
        yp[1] - y[2],
        y[0] + t.sin(),
        yp[3] - f64::from(y[2] > 0.5),
    ]);
    let mut solver = Ida::any_index(led).build().unwrap();
    let run = solver.solve_from([0.0, 10.0], [0.0; 4]).unwrap();
    let exact = 4.0 * std::f64::consts::PI / 3.0;
    assert_near([&run.values.y[[1, 3]]], &[exact], 1e-9);
}

#[test]
fn sensitivities_cross_a_branch_on_a_multiplier() {
    // A part of the force on a bead stops once the wire pulls with 1, which is at a speed of 1.
    let eased = model!(|t, y, yp, p| {
        let force = p[0] * (1.0 - (y[4] - 1.0).signum()) / 2.0 + 1.0;
        [
            yp[0] - y[2],
            yp[1] - y[3],
            yp[2] + y[4] * y[0] - force * y[1],
            yp[3] + y[4] * y[1] + force * y[0],
            y[0] * y[0] + y[1] * y[1] - 1.0,
        ]
    });
    let builder = tight(Ida::any_index(eased)).params([2.0]);
    let mut solver = builder.sensitivities(true).build().unwrap();
    let run = solver.solve_from(times(2.0, 8), released()).unwrap();
    assert_follows(&run, [2.0], |t, [extra]| {
        let early = t.min(1.0 / (extra + 1.0));
        let (speed, late) = ((extra + 1.0) * early, t - early);
        let way = speed * (early / 2.0 + late) + late * late / 2.0;
        on_circle([1.0 - way, -speed - late])
    });
}

#[test]
fn what_the_equations_leave_open_is_refused() {
    fn slide(track: impl Model, kind: ErrorKind, words: &[&str]) {
        let mut solver = Ida::any_index(track).build().unwrap();
        let result = solver.solve_from([0.0, 0.5, 2.0], [-1.0, 0.0, 1.0, 0.0, 0.0]);
        let error = failure(result, kind, words);
        assert_eq!(error.partial().unwrap().values.t.len(), 2);
    }
    let corner = model!(|t, y, yp, p| [
        yp[0] - y[2],
        yp[1] - y[3],
        yp[2] + 0.1 * f64::from(y[0] > 0.0) * y[4],
        yp[3] - y[4],
        y[1] - 0.1 * y[0].max(0.0),
    ]);
    slide(corner, ErrorKind::Unsupported, &["corner in equation 4"]);
    let ledge = model!(|t, y, yp, p| [
        yp[0] - y[2],
        yp[1] - y[3],
        yp[2],
        yp[3] - y[4],
        y[1] - t.floor(),
    ]);
    slide(ledge, ErrorKind::Unsupported, &["jump in equation 4"]);
    let sticking = model!(|t, y, yp, p| [
        yp[0] - y[2],
        yp[1] - y[3],
        yp[2] + y[2].signum(),
        yp[3] - y[4],
        y[1],
    ]);
    slide(sticking, ErrorKind::EventPileUp, &["chatters"]);
}
