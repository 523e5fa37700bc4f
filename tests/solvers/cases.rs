//! Reading a file of `tests/cases`, and holding a result against it.

use serde_json::Value;
use sundials_ida::{
    Builder, Constraint, Direction, Error, Flag, InitCond, LinSolver, Solution, Stats, Step,
    Trajectory,
};

/// The cases were made on this platform, and another maths library may round differently.
const SAME_PLATFORM: bool = cfg!(all(
    target_arch = "x86_64",
    target_os = "linux",
    target_env = "gnu"
));

pub struct Case(pub Value);

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// The numbers of a list, or of a table row by row.
pub fn floats(value: &Value) -> Vec<f64> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(floats).collect(),
        single => vec![number(single)],
    }
}

/// Times, variables and derivatives, each as one list.
type Table = [Vec<f64>; 3];

fn stored(rows: &Value) -> Table {
    ["t", "y", "ydot"].map(|key| floats(&rows[key]))
}

fn of_rows(rows: &Trajectory) -> Table {
    [
        rows.t.to_vec(),
        rows.y.iter().copied().collect(),
        rows.ydot.iter().copied().collect(),
    ]
}

fn of_step(step: &Step) -> Table {
    [vec![step.t], step.y.to_vec(), step.ydot.to_vec()]
}

pub fn assert_same_bits(step: &Step, expected: &Value) {
    if SAME_PLATFORM {
        assert_eq!(of_step(step), stored(expected));
    }
}

fn code(flag: Flag) -> i32 {
    let flags = [Flag::Success, Flag::TstopReturn, Flag::RootReturn];
    flags.iter().position(|&known| known == flag).unwrap() as i32
}

fn assert_within(value: f64, range: &Value) {
    assert!(
        (number(&range[0])..=number(&range[1])).contains(&value),
        "{value} is outside {range}"
    );
}

impl Case {
    pub fn load(name: &str) -> Self {
        let path = format!("{}/tests/cases/{name}.json", env!("CARGO_MANIFEST_DIR"));
        Self(serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap())
    }

    pub fn configure<'a, D>(&self, mut builder: Builder<'a, D>) -> Builder<'a, D> {
        let options = &self.0["options"];
        for (name, value) in options.as_object().unwrap() {
            builder = match (name.as_str(), value.as_str()) {
                ("rtol", _) => builder.rtol(number(value)),
                ("atol", _) if value.is_array() => builder.atol_vec(floats(value)),
                ("atol", _) => builder.atol(number(value)),
                ("tstop", _) => builder.tstop(number(value)),
                ("order", _) => builder.order(count(value)),
                ("max_steps", _) => builder.max_steps(count(value)),
                ("max_step_size", _) => builder.max_step_size(number(value)),
                ("first_step_size", _) => builder.first_step_size(number(value)),
                ("compute_initcond", Some("yp0")) => builder.compute_initcond(InitCond::Yp0),
                ("compute_initcond", Some("y0")) => builder.compute_initcond(InitCond::Y0),
                ("compute_initcond_t0", _) => builder.compute_initcond_t0(number(value)),
                ("algebraic_vars_idx", _) => {
                    builder.algebraic_vars_idx(value.as_array().unwrap().iter().map(count))
                }
                ("exclude_algvar_from_error", _) => {
                    builder.exclude_algvar_from_error(value == true)
                }
                ("constraints_type", _) if floats(value) == [1.0, 0.0] => {
                    builder.constraints([(0, Constraint::NonNegative)])
                }
                ("linsolver", Some("band")) => builder.linsolver(LinSolver::band(
                    count(&options["lband"]),
                    count(&options["uband"]),
                )),
                ("linsolver", Some("spgmr")) => {
                    builder.linsolver(LinSolver::spgmr().maxl(count(&options["maxl"])))
                }
                ("lband" | "uband" | "maxl" | "nr_rootfns", _) | ("precond_type", Some("left")) => {
                    builder
                }
                _ => panic!("{name} = {value} is not handled"),
            };
        }
        builder
    }

    pub fn solve<D>(&self, builder: Builder<'_, D>) -> Result<Solution, Error> {
        let [tspan, y0, yp0] = ["tspan", "y0", "yp0"].map(|key| floats(&self.0[key]));
        builder.build()?.solve(tspan, y0, yp0)
    }

    pub fn check<D>(&self, builder: Builder<'_, D>) -> Solution {
        let solution = self.solve(self.configure(builder)).unwrap();
        assert_eq!(self.0["expected"]["flag"], code(solution.flag));
        self.check_solution(&solution);
        solution
    }

    pub fn check_failure<D>(&self, builder: Builder<'_, D>) -> Error {
        let error = self.solve(self.configure(builder)).unwrap_err();
        assert_eq!(self.0["expected"]["flag"], error.code().unwrap());
        self.check_solution(error.partial().unwrap());
        assert_within(error.t().unwrap(), &self.0["tolerance"]["errors_t_range"]);
        assert_same_bits(error.state().unwrap(), &self.0["expected"]["errors"]);
        error
    }

    pub fn check_step(&self, step: &Step, expected: &Value) {
        assert_eq!(expected["flag"], code(step.flag));
        let limits = if step.flag == Flag::RootReturn {
            "roots"
        } else {
            "values"
        };
        self.check_table(&of_step(step), &expected["values"], limits);
    }

    /// Whether single precision in scikits.odes made no difference to this case.
    fn is_exact(&self) -> bool {
        self.0["double_precision_run"]["identical_to_expected"] == true
    }

    fn check_solution(&self, solution: &Solution) {
        let expected = &self.0["expected"];
        self.check_table(&of_rows(&solution.values), &expected["values"], "values");
        self.check_table(&of_rows(&solution.tstop), &expected["tstop"], "values");
        self.check_table(&of_rows(&solution.roots), &expected["roots"], "roots");

        let functions = self.0["options"]["nr_rootfns"].as_u64().unwrap_or(0) as usize;
        let mut signs = vec![0.0; functions * solution.crossings.len()];
        for (row, crossings) in solution.crossings.iter().enumerate() {
            for crossing in crossings {
                let rising = crossing.direction == Direction::Rising;
                signs[row * functions + crossing.index] = if rising { 1.0 } else { -1.0 };
            }
        }
        assert_eq!(signs, floats(&expected["root_directions"]));
        self.check_counters(&solution.stats, &Stats::default());

        if SAME_PLATFORM && !self.is_exact() {
            let run = &self.0["double_precision_run"];
            for (got, last) in of_rows(&solution.values)
                .iter()
                .zip(stored(&run["last_row"]))
            {
                assert_eq!(got[got.len() - last.len()..], last);
            }
            assert_eq!(solution.roots.t.to_vec(), floats(&run["root_t"]));
        }
    }

    fn check_table(&self, got: &Table, expected: &Value, limits: &str) {
        let (expected, tolerance) = (stored(expected), &self.0["tolerance"]);
        for (k, key) in ["t_abs", "y_abs", "ydot_abs"].into_iter().enumerate() {
            assert_eq!(got[k].len(), expected[k].len());
            let absolute = floats(&tolerance[limits][key]);
            for (i, (got, expected)) in got[k].iter().zip(&expected[k]).enumerate() {
                let allowed = match absolute.len() {
                    0 => 0.0,
                    n => absolute[i % n] + number(&tolerance["rel"]) * expected.abs(),
                };
                assert!(
                    (got - expected).abs() <= allowed,
                    "{limits}, {key}, entry {i}: {got} against {expected}"
                );
            }
        }
        if SAME_PLATFORM && self.is_exact() {
            assert_eq!(got, &expected);
        }
    }

    /// Compares the work done since `before`.
    pub fn check_counters(&self, stats: &Stats, before: &Stats) {
        assert_within(
            (stats.steps - before.steps) as f64,
            &self.0["tolerance"]["num_steps_range"],
        );
        if !SAME_PLATFORM {
            return;
        }
        let info = &self.0[if self.is_exact() {
            "expected"
        } else {
            "double_precision_run"
        }]["info"];
        let counters = |stats: &Stats| {
            [
                ("NumSteps", stats.steps),
                ("NumResEvals", stats.res_evals),
                ("NumLinSolvSetups", stats.lin_setups),
                ("NumErrTestFails", stats.err_test_fails),
                ("NumNonlinSolvIters", stats.nonlin_iters),
                ("NumNonlinSolvConvFails", stats.nonlin_conv_fails),
                ("NumJacEvals", stats.jac_evals),
                ("NumLinResEvals", stats.lin_res_evals),
                ("NumLinIters", stats.lin_iters),
                ("NumLinConvFails", stats.lin_conv_fails),
                ("NumPrecEvals", stats.prec_evals),
                ("NumPrecSolves", stats.prec_solves),
                ("NumJtimesEvals", stats.jtimes_evals),
                ("NumGEvals", stats.root_evals),
            ]
        };
        for ((name, now), (_, earlier)) in counters(stats).into_iter().zip(counters(before)) {
            assert_eq!(info[name], now - earlier, "{name}");
        }
        for (name, value) in [
            ("LastOrder", stats.last_order as f64),
            ("CurrentOrder", stats.current_order as f64),
            ("ActualInitStep", stats.initial_step),
            ("LastStep", stats.last_step),
            ("CurrentStep", stats.current_step),
            ("CurrentTime", stats.current_time),
        ] {
            assert_eq!(number(&info[name]), value, "{name}");
        }
    }
}
