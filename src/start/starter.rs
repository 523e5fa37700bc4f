//! Whether the values of `IDACalcIC` stand, and what replaces them if not.

use super::methods::{Found, Methods, StartMethod, TAME};
use super::roles::{Role, Roles, moves};
use super::screen::{LOOSE, Rates, StartScreen};
use super::site::{Site, Tools};
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, InitCond};

#[derive(Clone, Copy)]
pub(crate) struct StartGoal {
    pub t: f64,
    pub mode: InitCond,
    /// 1 or -1: the side of `t` on which the equations may be evaluated.
    pub direction: f64,
    /// The step within which the guess was interpolated, or 0 if it is the user's.
    pub blur: f64,
}

pub(crate) enum Ruling {
    /// IDA's values stand, or else its failure does.
    Upheld,
    /// With what was wrong, and what was done.
    Replaced(&'static str, &'static str),
    /// IDA's values are wrong, and there are no better ones.
    Refused(Error),
}

/// It allocates nothing until it is used.
#[derive(Default)]
pub(crate) struct Starter {
    tools: Tools,
    screen: StartScreen,
    guess: Vec<f64>,
    /// The equations that seemed to be constraints when the index was last found to be 1.
    cleared: Option<Vec<usize>>,
}

/// Why IDA's values get a closer look.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    Failed,
    Unmet,
    Marks,
    Branch,
    Index,
}

impl Doubt {
    fn trouble(self) -> &'static str {
        match self {
            Self::Failed => "IDA could not compute consistent values",
            Self::Unmet => "IDA's corrected values did not satisfy the equations",
            Self::Marks => {
                "`algebraic_vars_idx` lists a variable whose derivative an equation uses"
            }
            Self::Branch => "IDA's corrected values lay on another branch than the guess",
            Self::Index => {
                "IDA's corrected values broke a constraint that is hidden in the equations"
            }
        }
    }
}

impl Starter {
    /// Begins a new run, which must not depend on an earlier one.
    pub fn reset(&mut self) {
        (self.tools, self.cleared) = Default::default();
    }

    /// The residual calls since `reset`.
    pub fn calls(&self) -> u64 {
        self.tools.differentiator.calls
    }

    /// Judges the correction of `guess` to `y` and `yp`, and overwrites those if it is wrong or has
    /// `failed`.
    pub fn review(
        &mut self,
        problem: &mut Checked<'_>,
        goal: StartGoal,
        guess: (&[f64], &[f64]),
        (y, yp): (&mut [f64], &mut [f64]),
        failed: bool,
    ) -> Result<Ruling, Error> {
        self.keep_guess(guess)?;
        let (n, marks) = (y.len(), &problem.options.algebraic);
        let site = &mut Site::new(problem.reborrow(), &mut self.tools, goal.t, n);
        let (screen, mut constraints) = (&mut self.screen, Vec::new());
        let mut doubt = match failed || !screen.load(site, (y, yp))? {
            true => Some(Doubt::Failed),
            false => doubt_values(site, screen, goal.mode, &self.guess)?,
        };
        if goal.mode == InitCond::Yp0 && doubt.is_none() {
            constraints = screen.constraints(site, marks)?;
            // A constraint can also hide among several equations. Its multiplier then makes the
            // first step fail, unless that is left out of the error test.
            let is_untested =
                |&j: &usize| site.problem.options.exclude_algebraic || site.allowed(j, 0.0) >= 1.0;
            let has_constraints = site.team.any(!constraints.is_empty());
            let is_new = match &self.cleared {
                Some(cleared) => has_constraints && site.team.any(constraints != *cleared),
                None => has_constraints || site.team.any(marks.iter().any(is_untested)),
            };
            doubt = is_new.then_some(Doubt::Index);
        }
        let Some(doubt) = doubt else {
            return Ok(Ruling::Upheld);
        };

        let is_solution = matches!(doubt, Doubt::Branch | Doubt::Index);
        let guess = if doubt == Doubt::Index {
            screen.state()
        } else {
            &self.guess
        };
        let methods = &mut Methods {
            site,
            guess,
            rival: is_solution.then(|| screen.state()),
        };
        // A wrong mark does no harm where IDA has left that variable alone.
        let marks = if doubt == Doubt::Unmet {
            &[][..]
        } else {
            marks
        };
        let (found, roles) = find(methods, goal, marks)?;
        let is_hidden = roles.is_some_and(|roles| roles.has_hidden_constraints);
        if doubt == Doubt::Index && !is_hidden {
            self.cleared = Some(constraints);
        }
        let (fault, rank) = match found {
            Some(found) if !failed && doubt != Doubt::Unmet && agree(site, y, &found.state) => {
                return Ok(Ruling::Upheld);
            }
            Some(found) => {
                let is_index = is_solution && found.method == StartMethod::Differentiated;
                let trouble = if is_index { Doubt::Index } else { doubt }.trouble();
                return Ok(Ruling::Replaced(trouble, deliver(&found, (y, yp))));
            }
            None if doubt == Doubt::Marks => (doubt.trouble().to_owned(), None),
            None if doubt == Doubt::Unmet => {
                let rates = if goal.mode == InitCond::Y0 {
                    Rates::Given
                } else {
                    Rates::Harmless
                };
                let Some(equation) = screen.unmet(site, rates, LOOSE)? else {
                    return Ok(Ruling::Upheld);
                };
                let name =
                    equation.describe("equation", |i| site.problem.options.names.equation(i));
                (
                    format!("no values were found that satisfy {name}"),
                    equation.rank,
                )
            }
            None => return Ok(Ruling::Upheld),
        };
        let t = Number(goal.t);
        let message = format!("could not compute consistent initial values: at t = {t}, {fault}");
        Ok(Ruling::Refused(
            Error::new(ErrorKind::InitCond, message).on_rank(rank),
        ))
    }

    /// Finds the rates and the algebraic variables for the differential ones in `y`. Gives `false`, and
    /// changes nothing, if it cannot.
    pub fn complete(
        &mut self,
        problem: &mut Checked<'_>,
        goal: StartGoal,
        (y, yp): (&mut [f64], &mut [f64]),
    ) -> Result<bool, Error> {
        self.keep_guess((y, yp))?;
        let site = &mut Site::new(problem.reborrow(), &mut self.tools, goal.t, y.len());
        let (guess, rival) = (&self.guess[..], None);
        let (found, _) = find(&mut Methods { site, guess, rival }, goal, &[])?;
        Ok(found.map(|found| deliver(&found, (y, yp))).is_some())
    }

    fn keep_guess(&mut self, (y, yp): (&[f64], &[f64])) -> Result<(), Error> {
        let entry = |k: usize| if k < y.len() { y[k] } else { yp[k - y.len()] };
        Ok(memory::refill(
            &mut self.guess,
            (0..2 * y.len()).map(entry),
        )?)
    }
}

fn doubt_values(
    site: &mut Site<'_>,
    screen: &mut StartScreen,
    mode: InitCond,
    guess: &[f64],
) -> Result<Option<Doubt>, Error> {
    let (n, marks) = (site.n, &site.problem.options.algebraic);
    let change = |k: usize| (screen.state()[k] - guess[k]).abs();
    let has_moved = site
        .team
        .any((0..n).any(|j| change(j) > site.allowed(j, guess[j])));
    let has_leapt = site
        .team
        .any((0..n).any(|j| change(j) > 1e-3 * guess[j].abs()));
    let rates = if mode == InitCond::Y0 {
        Rates::Given
    } else {
        Rates::Accurate
    };
    Ok(
        if mode == InitCond::Yp0 && has_moved && screen.uses_rates(site, marks)? {
            Some(Doubt::Marks)
        } else if screen.unmet(site, rates, LOOSE)?.is_some() {
            Some(Doubt::Unmet)
        } else if has_moved && has_leapt && !screen.is_straight_from(site, guess)? {
            Some(Doubt::Branch)
        } else {
            None
        },
    )
}

/// Solves, unless `marks` call a variable a guess that no equation can determine.
fn find(
    methods: &mut Methods<'_, '_>,
    goal: StartGoal,
    marks: &[usize],
) -> Result<(Option<Found>, Option<Roles>), Error> {
    if goal.mode == InitCond::Y0 {
        return Ok((methods.values()?, None));
    }
    // Roles can be found only within the domain, and only roles say which values may move there.
    let n = methods.site.n;
    let all = moves(n, |_| [1.0, 1.0])?;
    let places = [methods.inside(&all)?, methods.varied(&all, TAME)?];
    let [at_guess, at_tame] =
        places.map(|place| place.map_or(Ok(None), |place| Roles::find(methods.site, &place)));
    // At a wild guess, the rounding of one term can hide a rate.
    let roles = match (at_guess?, at_tame?) {
        (Some(wild), Some(tame)) if tame.shows_more_than(&wild, methods.site.team) => tame,
        (Some(roles), _) | (None, Some(roles)) => roles,
        (None, None) => return Ok((None, None)),
    };
    if methods
        .site
        .team
        .all(marks.iter().all(|&j| roles.of[j] != Role::Differential))
        && let Some(start) = methods.inside(&roles.free()?)?
        && let Some(found) = methods.rates(&roles, &start, (goal.direction, goal.blur))?
        && !has_moved_a_state(methods.site, &roles, [methods.guess, &found.state])?
    {
        return Ok((Some(found), Some(roles)));
    }
    Ok((None, Some(roles)))
}

/// Whether a variable that was taken for algebraic, and changed, has its rate used at the solution.
fn has_moved_a_state(
    site: &mut Site<'_>,
    roles: &Roles,
    [guess, solution]: [&[f64]; 2],
) -> Result<bool, Error> {
    let moved = memory::indices(site.n, |j| roles.is_algebraic(j) && solution[j] != guess[j])?;
    let mut screen = StartScreen::default();
    screen.load(site, solution.split_at(site.n))?;
    screen.uses_rates(site, &moved)
}

/// Whether two solutions are the same one.
fn agree(site: &Site<'_>, theirs: &[f64], ours: &[f64]) -> bool {
    site.team
        .all((theirs.iter().zip(ours).enumerate()).all(|(j, (&a, &b))| {
            let is_close = (a - b).abs()
                <= (100.0 * site.allowed(j, b)).min(0.1 * b.abs() + 10.0 * site.allowed(j, 0.0))
                    + 1e-5 * b.abs();
            is_close && !site.are_opposite(j, a, b)
        }))
}

fn deliver(found: &Found, (y, yp): (&mut [f64], &mut [f64])) -> &'static str {
    let (values, rates) = found.state.split_at(y.len());
    y.copy_from_slice(values);
    yp.copy_from_slice(rates);
    found.method.remedy()
}
