//! The analysis of a model, kept from run to run, and what is done with it.

use super::consistency::{FollowerNewton, Leeway, Stuck, Workspace};
use super::recording::{Code, Form, Transcript};
use super::system::{Addresses, Follower, Snag};
use super::wording;
use crate::autodiff::{Point, scatter};
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::names::{Names, Number};
use crate::problem::{Brink, Options, Perturbations, Tolerances};

/// How often a start may lead to a branch of another shape.
const MAX_ANALYSES: usize = 8;

/// The user's problem, as it is now.
#[derive(Clone, Copy)]
pub(super) struct Setting<'s> {
    pub code: Code<'s>,
    pub options: &'s Options,
    pub tolerances: &'s Tolerances,
}

/// What a start was found from, in the user's variables.
struct Guess {
    y: Vec<f64>,
    yp: Vec<f64>,
    held: Vec<bool>,
    by_impulse: bool,
}

pub(super) struct Reduction {
    pub follower: Follower,
    work: Workspace,
    /// The transcript that was analysed, and the parameters at that time.
    analysed: (Transcript, Vec<f64>),
    /// Until sensitivities have followed it.
    guess: Option<Guess>,
}

impl Reduction {
    /// Analyses the branch at `at`, unless `last` has.
    fn at(
        last: Option<Self>,
        form: Form,
        setting: Setting<'_>,
        at: Point<'_>,
    ) -> Result<Self, Error> {
        let (names, max_bytes) = (&setting.options.names, setting.options.limits.matrix_bytes);
        let mut transcript = Transcript::default();
        (transcript.record(setting.code, at, form, names, max_bytes))
            .map_err(|refusal| refusal.into_error(names))?;
        // A parameter that is zero can change the index.
        let zeros_agree =
            |old: &[f64]| (old.iter().zip(at.p)).all(|(a, b)| (*a == 0.0) == (*b == 0.0));
        if let Some(mut last) = last.filter(|last| {
            let (old, params) = &last.analysed;
            let tied = last.follower.shape.tied_to_params.is_some();
            old.matches(&transcript)
                && if tied {
                    params == at.p
                } else {
                    zeros_agree(params)
                }
        }) {
            last.follower.stale = true;
            last.work.reset();
            return Ok(last);
        }
        setting.options.interrupt.check()?;
        Ok(Self {
            follower: Follower::new(&transcript, (form, at.y.len()), at.p, names, max_bytes)?,
            work: Workspace::default(),
            analysed: (transcript, memory::copied(at.p)?),
            guess: None,
        })
    }

    /// Finds a consistent state near `guess`, with the first choice that allows one. The analysis is
    /// left in `slot` either way.
    pub fn start(
        slot: &mut Option<Self>,
        form: Form,
        setting: Setting<'_>,
        guess: Point<'_>,
        choices: &[Leeway<'_>],
    ) -> Result<(), Error> {
        let (mut reached, mut analyses) = (memory::copied(guess.y)?, 0);
        memory::reserve(&mut reached, guess.yp.len())?;
        reached.extend_from_slice(guess.yp);
        let mut choices = choices.iter().peekable();
        while let Some(&&leeway) = choices.peek() {
            let (y, yp) = reached.split_at(guess.y.len());
            let from = Point { y, yp, ..guess };
            let reduction = Self::at(slot.take(), form, setting, from)?;
            let reduction = slot.insert(reduction);
            match reduction.start_with(setting, from, leeway) {
                Ok(()) => return reduction.check_plain_values(setting),
                Err(Stuck::Snag(Snag::Reshaped(_))) if analyses < MAX_ANALYSES => {
                    reduction.follower.user_state(&mut reached)?;
                    analyses += 1;
                }
                Err(Stuck::Unsolved(_) | Stuck::Undecided(_)) if choices.len() > 1 => {
                    choices.next();
                }
                Err(stuck) => {
                    let error = reduction.error(stuck, &setting.options.names);
                    return Err(error.during("could not compute consistent initial values"));
                }
            }
        }
        unreachable!("the last choice returns");
    }

    fn start_with(
        &mut self,
        setting: Setting<'_>,
        guess: Point<'_>,
        leeway: Leeway<'_>,
    ) -> Result<(), Stuck> {
        let mut newton = self.newton(setting);
        newton.load_guess(guess);
        newton.follower.follow(setting.code)?;
        let switches = newton.follower.switches;
        newton.start(guess, leeway)?;
        newton.find_algebraic_rates()?;
        // Sensitivities repeat the start on its last branch, which may not reach back to the guess.
        let y = match switches == self.follower.switches {
            true => guess.y,
            false => &self.follower.cells[self.follower.addresses.y()][..guess.y.len()],
        };
        self.guess = Some(Guess {
            y: memory::copied(y)?,
            yp: memory::copied(guess.yp)?,
            held: memory::copied(leeway.held)?,
            by_impulse: leeway.by_impulse,
        });
        Ok(())
    }

    /// What is computed from `value()` counts as constant. Differentiating it would go wrong in
    /// silence if it in fact moves with the state, unlike a row of a table, which jumps.
    fn check_plain_values(&mut self, setting: Setting<'_>) -> Result<(), Error> {
        let (follower, options) = (&mut self.follower, setting.options);
        if !follower.is_volatile() {
            return Ok(());
        }
        let (mut state, mut transcripts) = (Vec::new(), [(); 3].map(|()| Transcript::default()));
        follower.user_state(&mut state)?;
        let mut t = follower.cells[Addresses::TIME];
        for transcript in &mut transcripts {
            let ((y, yp), p) = (state.split_at(state.len() / 2), &options.params);
            let (at, max_bytes) = (Point { t, y, yp, p }, options.limits.matrix_bytes);
            if (transcript.record(
                setting.code,
                at,
                follower.shape.form,
                &options.names,
                max_bytes,
            ))
            .is_err()
            {
                return Ok(());
            }
            for (index, value) in state.iter_mut().chain([&mut t]).enumerate() {
                *value += 1e-6 * scatter(index, 0) * (value.abs() + 1e-1);
            }
        }
        let [here, near, far] = &transcripts;
        if !(here.has_the_steps_of(near) && here.has_the_steps_of(far)) {
            return Ok(());
        }
        let differ =
            |a: &Transcript, b: &Transcript, k: usize| a.loose().get(k) != b.loose().get(k);
        let Some(row) =
            follower.differentiated_row_with(|k| differ(here, near, k) && differ(near, far, k))?
        else {
            return Ok(());
        };
        let message = format!(
            "{} must be differentiated, but it holds a number that is computed from `value()` and \
             changes with the state, so its derivative is unknown; keep that arithmetic in the \
             scalar type",
            follower.shape.form.output(row, &options.names)
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn newton<'n>(&'n mut self, setting: Setting<'n>) -> FollowerNewton<'n> {
        FollowerNewton {
            follower: &mut self.follower,
            work: &mut self.work,
            options: setting.options,
            tolerances: setting.tolerances,
            code: Some(setting.code),
        }
    }

    /// Makes the point consistent, and then any tangents.
    pub fn project(
        &mut self,
        setting: Setting<'_>,
        tangents: Option<Perturbations<'_>>,
    ) -> Result<(), Stuck> {
        let mut newton = self.newton(setting);
        newton.project()?;
        newton.find_algebraic_rates()?;
        tangents.map_or(Ok(()), |tangents| newton.refine_tangents(tangents))
    }

    /// Makes a state of IDA's the point, and tells whether a slight change has made it consistent.
    pub fn resume(&mut self, setting: Setting<'_>, at: Point<'_>) -> bool {
        if at.y.len() != self.follower.addresses.size {
            return false;
        }
        self.guess = None;
        self.follower.load(at);
        let is_consistent = self.project(setting, None).is_ok();
        let (shape, cells) = (&self.follower.shape, &self.follower.cells);
        let found = &cells[self.follower.addresses.y()];
        let has_stayed = |j: usize| {
            let allowed = setting.tolerances.allowed(j, at.y[j]) + 1e-8 * at.y[j].abs();
            shape.is_algebraic(j) || (found[j] - at.y[j]).abs() <= 100.0 * allowed
        };
        is_consistent && (0..shape.jets.len()).all(has_stayed)
    }

    /// Whether a consistent state or its rates jump at a switch, or the equations end there.
    pub fn jumps_at(&mut self, setting: Setting<'_>, brink: Brink<'_>) -> bool {
        // The untested variables have then been computed on each side, and would hide their jump.
        if self.follower.jumps_on_untested() {
            return true;
        }
        (self.follower.shape.lowest_level()..=0).rev().any(|level| {
            let rows = self.newton(setting).jumping_rows(brink, level, 0.01);
            !rows.is_ok_and(|rows| rows.is_empty())
        })
    }

    /// An impulse decides how the variables of level −1 jump, unless its direction jumps with them,
    /// as at a corner in a track. Nothing decides the motion that follows a jump of a position.
    pub fn check_crossing(&mut self, setting: Setting<'_>, brink: Brink<'_>) -> Result<(), Error> {
        if self.follower.shape.structure()?.degrees_of_freedom == 0 {
            return Ok(());
        }
        for level in self.follower.shape.lowest_level()..-isize::from(!brink.on_state) {
            // The restart will tell why the far side cannot be evaluated.
            let mut rows =
                (self.newton(setting).jumping_rows(brink, level, 3.0)).unwrap_or_default();
            let shape = &self.follower.shape;
            rows.retain(|&row| shape.offsets.differentiations[row] > 1);
            if rows.is_empty() {
                continue;
            }
            let message = format!(
                "at t = {}, there is a {} in {}, which must be differentiated twice or more, so the \
                 motion beyond is not determined; smooth it, or keep the piece in the user data, and \
                 change that and the state in a handler",
                Number(brink.sides[0].t),
                if level == -1 { "corner" } else { "jump" },
                wording::equations(&setting.options.names, &shape.origins(&rows)?)
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(())
    }

    /// Makes the point the last consistent one before the switch at `at`, and gives its time.
    pub fn approach(
        &mut self,
        setting: Setting<'_>,
        at: Point<'_>,
        step: f64,
    ) -> Result<f64, Error> {
        self.newton(setting).approach(at, step).map_err(|stuck| {
            self.error(stuck, &setting.options.names)
                .during("could not take sensitivities across a switch")
        })
    }

    /// Writes how far rounding leaves IDA's unknowns in doubt near the point, as far as that is known.
    pub fn find_doubts(
        &mut self,
        setting: Setting<'_>,
        doubts: &mut [f64],
        tangents: Option<Perturbations<'_>>,
    ) {
        let _ = self.newton(setting).find_doubts(doubts, tangents);
    }

    /// Turns derivatives of the last guess into those of the start that was found from it. If that
    /// has been done, they are only made consistent.
    pub fn differentiate_start(
        &mut self,
        setting: Setting<'_>,
        tangents: Perturbations<'_>,
    ) -> Result<(), Error> {
        let names = &setting.options.names;
        if let Some(row) = self
            .follower
            .shape
            .tied_to_params
            .filter(|_| tangents.params > 0)
        {
            let message = format!(
                "`sensitivities` is set, but the highest derivatives in {} cancel only for these \
                 values of the parameters; write the equations so that they cancel for all, or make \
                 the parameter in question a field",
                wording::equations(names, &self.follower.shape.origins(&[row])?)
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let (t, p) = (
            self.follower.cells[Addresses::TIME],
            &setting.options.params,
        );
        let guess = self.guess.take();
        let mut newton = self.newton(setting);
        let result = match &guess {
            None if tangents.shifts.is_empty() => newton.project_tangents(tangents),
            None => Ok(()),
            Some(Guess {
                y,
                yp,
                held,
                by_impulse,
            }) => {
                let by_impulse = *by_impulse;
                newton.code = None;
                newton.differentiate_start(
                    Point { t, y, yp, p },
                    Leeway { held, by_impulse },
                    tangents,
                )
            }
        };
        result.map_err(|stuck| {
            self.error(stuck, names)
                .during("could not make the sensitivities consistent")
        })
    }

    /// Fails if the equations have no solution just beyond the point.
    pub fn explain(&mut self, setting: Setting<'_>, step: f64, span: f64) -> Result<(), Error> {
        let names = &setting.options.names;
        let rows = match self.newton(setting).find_lock(step, span) {
            Err(Stuck::Unsolved(unsolved)) => self.follower.shape.origins(&unsolved.rows)?,
            Err(stuck @ Stuck::Snag(Snag::Reshaped(_))) => return Err(self.error(stuck, names)),
            _ => return Ok(()),
        };
        let message = format!(
            "just beyond this time nothing satisfies {}, so the mechanism locks or the solution \
             ends; change the model, or stop before then with a `rootfn`",
            wording::equations(names, &rows)
        );
        Err(Error::new(ErrorKind::ConvFail, message))
    }

    pub fn error(&self, stuck: Stuck, names: &Names) -> Error {
        match stuck {
            Stuck::Snag(Snag::Refused(refusal)) => refusal.into_error(names),
            Stuck::Snag(Snag::Reshaped(rows)) => {
                Error::new(ErrorKind::Unsupported, self.reshaped(&rows, names))
            }
            Stuck::Unsolved(unsolved) => unsolved.into_error(&self.follower, names),
            Stuck::Undecided(variable) => Error::new(
                ErrorKind::InitCond,
                format!(
                    "there are solutions on both sides of the guess 0 for {}; guess a value with the \
                     sign that you mean",
                    names.entry("y0", variable)
                ),
            ),
        }
    }

    pub fn reshaped(&self, rows: &[usize], names: &Names) -> String {
        format!(
            "at t = {}, a branch in {} changes which equations must be differentiated, which is not \
             supported within a run; stop there with a `rootfn` or a stop time, and start a new run",
            Number(self.follower.cells[Addresses::TIME]),
            wording::equations(names, rows)
        )
    }
}
