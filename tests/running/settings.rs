//! Options as data.

use sundials_ida::{Constraint, Direction, ErrorKind, Ida, InitCond, Kernels, LinSolver, Settings};

use crate::common::checks::*;

fn with(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

#[test]
fn settings_act_as_their_setters_do() {
    let settings = with(|settings| {
        (settings.rtol, settings.order) = (Some(1e-4), Some(2));
        settings.names = Some(vec!["x".into(), "z".into()]);
        settings.algebraic_vars_idx = Some(vec![1]);
        settings.compute_initcond = Some(InitCond::Yp0);
        settings.constraints = Some(vec![(0, Constraint::Positive)]);
        settings.root_directions = Some(vec![Some(Direction::Rising)]);
        (settings.linsolver, settings.kernels) =
            (Some(LinSolver::band(1, 1)), Some(Kernels::Stock));
    });
    let rooted = || decay().rootfn(1, |_, y, _, g| g[0] = y[0] - 0.5);
    let by_hand = (rooted()
        .rtol(1e-4)
        .order(3)
        .names(["x", "z"])
        .algebraic_vars_idx([1]))
    .compute_initcond(InitCond::Yp0)
    .constraints([(0, Constraint::Positive)])
    .root_directions([Some(Direction::Rising)])
    .linsolver(LinSolver::band(1, 1))
    .kernels(Kernels::Stock);
    let as_data = rooted().settings(&settings).order(3);
    assert_eq!(format!("{as_data:?}"), format!("{by_hand:?}"));
    let [first, second] = [as_data, by_hand].map(|builder| {
        builder
            .build()
            .unwrap()
            .solve_from([0.0, 1.0], [1.0, 0.0])
            .unwrap()
    });
    assert_eq!(first, second);
}

#[test]
fn a_recovery_leaves_an_option_from_the_settings_alone() {
    // Without a limit on failures, the run finds the jump and restarts beyond it.
    let solve = |settings: &Settings| {
        let builder = Ida::builder(|t, y, _yp, r| r[0] = y[0] - f64::from(t > 0.5));
        builder
            .settings(settings)
            .build()
            .unwrap()
            .solve([0.0, 1.0], [0.0], [0.0])
    };
    assert_near(
        solve(&Settings::default()).unwrap().values.y[[1, 0]],
        1.0,
        1e-9,
    );
    let limited = with(|settings| settings.max_err_test_fails = Some(2));
    failure(solve(&limited), ErrorKind::ErrFail, &[]);
}

#[test]
fn building_names_a_bad_value() {
    let both = with(|settings| (settings.atol, settings.atol_vec) = (Some(1.0), Some(vec![1.0])));
    for (settings, word) in [
        (with(|settings| settings.rtol = Some(-1.0)), "rtol is -1"),
        (with(|settings| settings.order = Some(9)), "order is 9"),
        (both, "atol_vec"),
    ] {
        failure(
            decay().settings(&settings).build(),
            ErrorKind::InvalidInput,
            &[word],
        );
    }
}

#[test]
fn a_run_goes_on_once_its_step_limit_is_raised() {
    let mut solver = Ida::builder(uncoupled).max_steps(3).build().unwrap();
    solver.init_step(0.0, [1.0], [-1.0]).unwrap();
    failure(solver.step(1.0), ErrorKind::TooMuchWork, &["3 steps"]);
    failure(
        solver.set_max_steps(0),
        ErrorKind::InvalidInput,
        &["max_steps is 0"],
    );
    solver.set_max_steps(1000).unwrap();
    assert_near(solver.step(1.0).unwrap().y[0], (-1.0_f64).exp(), 1e-5);
    solver.set_max_steps(4).unwrap();
    failure(
        solver.solve([0.0, 1.0], [1.0], [-1.0]),
        ErrorKind::TooMuchWork,
        &["4 steps"],
    );
}

#[cfg(feature = "serde")]
mod as_text {
    use serde_json::from_str;

    use super::*;

    #[test]
    fn json_and_toml_are_read_and_written() {
        let expected = with(|settings| {
            (settings.rtol, settings.tstop, settings.max_steps) = (Some(1e-8), Some(2.0), Some(50));
            (settings.compute_initcond, settings.safeguards) = (Some(InitCond::Yp0), Some(false));
            settings.constraints = Some(vec![(0, Constraint::NonNegative)]);
            settings.root_directions = Some(vec![None, Some(Direction::Falling)]);
            settings.linsolver = Some(LinSolver::spgmr().maxl(8).band_preconditioner(1, 2));
        });
        let json = r#"{"rtol": 1e-8, "tstop": 2, "max_steps": 50, "compute_initcond": "Yp0", "order": null,
            "safeguards": false, "constraints": [[0, "NonNegative"]], "root_directions": ["both", "falling"],
            "linsolver": {"method": "spgmr", "maxl": 8, "band_preconditioner": [1, 2]}}"#;
        let toml = "rtol = 1e-8\ntstop = 2\nmax_steps = 50\ncompute_initcond = 'yp0'\nsafeguards = false\n\
            constraints = [[0, 'non_negative']]\nroot_directions = ['both', 'falling']\n\
            [linsolver]\nmethod = 'spgmr'\nmaxl = 8\nband_preconditioner = [1, 2]";
        assert_eq!(from_str::<Settings>(json).unwrap(), expected);
        let from_windows = format!("\u{feff}{}", toml.replace('\n', " # a remark\r\n"));
        for text in [toml, &from_windows, &toml::to_string(&expected).unwrap()] {
            assert_eq!(toml::from_str::<Settings>(text).unwrap(), expected);
        }
        assert_eq!(serde_json::to_string(&Settings::default()).unwrap(), "{}");
    }

    #[test]
    fn a_count_may_be_written_as_a_float() {
        let expected =
            with(|settings| (settings.max_steps, settings.order) = (Some(1_000_000), Some(3)));
        assert_eq!(
            from_str::<Settings>(r#"{"max_steps": 1e6, "order": 3.0}"#).unwrap(),
            expected
        );
        assert_eq!(
            toml::from_str::<Settings>("max_steps = 1e6\norder = 3.0").unwrap(),
            expected
        );
    }

    #[test]
    fn every_linear_solver_survives() {
        let special = LinSolver::spfgmr()
            .max_restarts(2)
            .difference_band(3, 4)
            .ilu_preconditioner();
        for linsolver in
            all_solvers()
                .into_iter()
                .chain([special, LinSolver::default(), LinSolver::band(0, 2)])
        {
            let settings = with(|settings| settings.linsolver = Some(linsolver));
            assert_eq!(
                from_str::<Settings>(&serde_json::to_string(&settings).unwrap()).unwrap(),
                settings
            );
        }
        assert_eq!(
            from_str::<Settings>(r#"{"linsolver": "auto"}"#)
                .unwrap()
                .linsolver,
            Some(LinSolver::auto())
        );
    }

    #[test]
    fn reading_names_the_key_at_fault() {
        for (key, value, word) in [
            ("rtoll", "1e-6", "unknown"),
            ("rtol", "\"tight\"", "tight"),
            ("atol", "[1e-6, 1e-8]", "expected f64"),
            ("max_steps", "-1", "-1"),
            ("order", "2.5", "2.5"),
            ("compute_initcond", "\"yes\"", "yp0"),
            ("constraints", "[[0, \"big\"]]", "big"),
            ("linsolver", "\"klu\"", "klu"),
            ("linsolver", "\"band\"", "`lower`"),
            ("linsolver", "{}", "`method`"),
        ] {
            let json = from_str::<Settings>(&format!(r#"{{"{key}": {value}}}"#)).unwrap_err();
            let toml = toml::from_str::<Settings>(&format!("{key} = {value}")).unwrap_err();
            for error in [&json.to_string(), toml.message()] {
                assert!(
                    error.contains(&format!("`{key}`")) && error.contains(word),
                    "{error}"
                );
            }
        }
        for (text, word) in [
            (r#"{"rtol": 1, "rtol": 2}"#, "`rtol` is given twice"),
            (r#"{"linsolver": {"method": "spgmr", "maxL": 3}}"#, "`maxL`"),
            (
                r#"{"linsolver": {"method": "dense", "lower": 3}}"#,
                "`lower`",
            ),
            ("[1e-6]", "a table of settings"),
        ] {
            let error = from_str::<Settings>(text).unwrap_err().to_string();
            assert!(error.contains(word), "{error}");
        }
    }
}
