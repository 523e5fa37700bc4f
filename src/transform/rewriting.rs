//! A [`Reduction`] as the run sees it.

use super::consistency::Leeway;
use super::recording::{Code, Form, Symbol};
use super::reduction::{Reduction, Setting};
use super::system::{Follower, Snag};
use super::wording;
use crate::autodiff::{Differentiable, Point};
use crate::error::{Error, ErrorKind};
use crate::jacobian::Jacobian;
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::problem::{
    Draft, Extension, Options, OwnFailure, Recoverable, Refusal, Request, Rewriting, Tolerances,
    Trouble,
};
use crate::results::Structure;

/// Writes the outputs of a [`Form`] from the user data, t, y, y' and p.
type OutputFn<D> =
    fn(&D, Form, Symbol, &[Symbol], &[Symbol], &[Symbol], &mut [Symbol]) -> anyhow::Result<()>;

pub(crate) struct Reduced<D> {
    outputs: OutputFn<D>,
    run: Standing,
}

/// All that does not depend on the type of the data.
struct Standing {
    form: Form,
    reduction: Option<Reduction>,
    structure: Option<Structure>,
    /// The settings at the start, for calls that bring none.
    options: Options,
    untested: Vec<usize>,
    /// The last start, which needs no completing.
    started: Option<Start>,
    /// What `visible` last gave.
    view: Vec<f64>,
}

struct Start {
    t: f64,
    y: Vec<f64>,
    params: Vec<f64>,
}

/// The user's code, as a closure that borrows the data.
macro_rules! code {
    ($reduced:ident, $data:ident) => {{
        let (outputs, form) = ($reduced.outputs, $reduced.run.form);
        &move |t, y: &[Symbol], yp: &[Symbol], p: &[Symbol], out: &mut [Symbol]| {
            outputs($data, form, t, y, yp, p, out)
        }
    }};
}

impl<D> Reduced<D> {
    pub fn new(form: Form, outputs: OutputFn<D>) -> Self {
        let run = Standing {
            form,
            reduction: None,
            structure: None,
            options: Options::default(),
            untested: Vec::new(),
            started: None,
            view: Vec::new(),
        };
        Self { outputs, run }
    }
}

impl<D> Rewriting<D> for Reduced<D> {
    fn serve(
        &mut self,
        data: &D,
        options: &Options,
        tolerances: &Tolerances,
        request: Request<'_>,
    ) -> Result<(), Error> {
        let setting = Setting {
            code: code!(self, data),
            options,
            tolerances,
        };
        self.run.serve(setting, request)
    }

    fn residual(&mut self, data: &D, at: Point<'_>, r: &mut [f64]) -> anyhow::Result<()> {
        let code = code!(self, data);
        let result = (self.run.follow(code, at)).and_then(|follower| Ok(follower.residual(r)?));
        result.or_else(|snag| self.run.pass_on(snag, r))
    }

    fn jacobian(
        &mut self,
        data: &D,
        at: Point<'_>,
        cj: f64,
        out: &mut Jacobian<'_>,
    ) -> anyhow::Result<()> {
        let code = code!(self, data);
        let result = (self.run.follow(code, at))
            .and_then(|follower| Ok(follower.iteration_matrix(cj, out)?));
        result.or_else(|snag| self.run.pass_on(snag, &mut []))
    }

    fn model(&self) -> Option<&dyn Differentiable> {
        Some(&self.run.reduction.as_ref()?.follower)
    }

    fn visible<'v>(&'v mut self, data: &D, at: Point<'v>) -> (&'v [f64], &'v [f64]) {
        let code = code!(self, data);
        let Standing {
            reduction,
            options,
            view,
            ..
        } = &mut self.run;
        let n = (reduction.as_ref()).map_or(at.y.len(), |found| found.follower.shape.jets.len());
        let tolerances = &options.tolerances;
        let setting = Setting {
            code,
            options,
            tolerances,
        };
        if let Some(reduction) = reduction.as_mut().filter(|_| !options.raw_roots) {
            reduction.follower.load(at);
            // Where that fails, so will the next output, and with a reason.
            if reduction.project(setting, None).is_ok()
                && reduction.follower.user_state(view).is_ok()
            {
                return view.split_at(n);
            }
        }
        (&at.y[..n], &at.yp[..n])
    }

    fn doubt_data(&mut self) {
        self.run.started = None;
        if let Some(reduction) = &mut self.run.reduction {
            reduction.follower.stale = true;
        }
    }

    fn structure(&self) -> Option<&Structure> {
        self.run.structure.as_ref()
    }
}

impl Standing {
    fn reduction(&mut self) -> &mut Reduction {
        self.reduction.as_mut().expect("a run has been opened")
    }

    /// Gives the follower at a point of IDA's, on its branch. IDA's values for the untested variables
    /// are too noisy in short steps to decide that, so those are computed from the others.
    #[inline]
    fn follow(&mut self, code: Code<'_>, at: Point<'_>) -> Result<&mut Follower, Snag> {
        let reduction = self.reduction.as_mut().expect("a run has been opened");
        reduction.follower.load(at);
        if reduction.follower.jumps_on_untested() {
            let setting = Setting {
                code,
                options: &self.options,
                tolerances: &self.options.tolerances,
            };
            let is_decided = reduction.project(setting, None).is_ok();
            reduction.follower.load(at);
            if is_decided {
                return Ok(&mut reduction.follower);
            }
        }
        reduction.follower.follow(code)?;
        Ok(&mut reduction.follower)
    }

    fn serve(&mut self, setting: Setting<'_>, request: Request<'_>) -> Result<(), Error> {
        let (p, names) = (&setting.options.params[..], &setting.options.names);
        match request {
            Request::Open(guess, extension) => self.open(setting, guess, extension),
            Request::Reopen(at, extension) => self.reopen(setting, at, extension),
            Request::Complete(draft, written) => {
                let is_same =
                    |last: &Start| last.t == draft.t && last.params == p && last.y == draft.y;
                if self.started.as_ref().is_some_and(is_same) {
                    return Ok(());
                }
                self.restart(setting, &draft, written)?;
                self.hand_out_start(draft, p)
            }
            Request::Follow(at) => {
                let follower = &mut self.reduction().follower;
                follower.load(at);
                // The solution may never come here.
                match follower.follow(setting.code) {
                    Err(Snag::Refused(Refusal::Fatal(error)))
                        if error.kind() != ErrorKind::Callback =>
                    {
                        Err(error)
                    }
                    _ => Ok(()),
                }
            }
            Request::Watch(draft) => {
                let (t, y, yp, reduction) = (draft.t, &*draft.y, &*draft.yp, self.reduction());
                if reduction.follower.jumps_on_untested() {
                    reduction.follower.load(Point { t, y, yp, p });
                    if reduction.project(setting, None).is_ok() {
                        let Follower {
                            shape,
                            addresses,
                            cells,
                            ..
                        } = &reduction.follower;
                        for j in (0..shape.jets.len()).filter(|&j| shape.is_untested(j)) {
                            draft.y[j] = cells[addresses.y()][j];
                            draft.yp[j] = cells[addresses.yp()][j];
                        }
                    }
                }
                Ok(())
            }
            Request::Compare(brink, jumps) => {
                *jumps = self.reduction().jumps_at(setting, brink);
                Ok(())
            }
            Request::Cross(brink) => self.reduction().check_crossing(setting, brink),
            Request::Approach {
                at,
                step,
                t,
                found: [y, yp],
            } => {
                *t = self.reduction().approach(setting, at, step)?;
                self.reduction().follower.unload(y, yp);
                Ok(())
            }
            Request::Doubts(at, tangents, doubts) => {
                self.reduction().follower.load(at);
                self.reduction().find_doubts(setting, doubts, tangents);
                Ok(())
            }
            Request::Differentiate(at, perturbations) => {
                self.reduction().follower.load(at);
                self.reduction().differentiate_start(setting, perturbations)
            }
            Request::Project(draft, perturbations) => {
                let (t, y, yp, reduction) = (draft.t, &*draft.y, &*draft.yp, self.reduction());
                reduction.follower.load(Point { t, y, yp, p });
                if let Err(stuck) = reduction.project(setting, perturbations) {
                    let error = reduction.error(stuck, names);
                    let kind = match error.kind() {
                        ErrorKind::InitCond => ErrorKind::ConvFail,
                        kind => kind,
                    };
                    return Err(error
                        .with_kind(kind)
                        .during("could not put an output on the constraints"));
                }
                reduction.follower.unload(draft.y, draft.yp);
                Ok(())
            }
            Request::Explain { at, step, span } => {
                self.reduction().follower.load(at);
                self.reduction().explain(setting, step, span)
            }
        }
    }

    fn open(
        &mut self,
        setting: Setting<'_>,
        guess: Point<'_>,
        extension: &mut Extension,
    ) -> Result<(), Error> {
        let held = setting.options.held_marks(guess.y.len())?;
        let leeway = Leeway {
            held: &held,
            by_impulse: false,
        };
        self.start(setting, guess, &[leeway])?;
        self.adopt(setting, extension)?;
        let (t, y, yp) = (guess.t, &mut extension.y[..], &mut extension.yp[..]);
        self.hand_out_start(Draft { t, y, yp }, guess.p)
    }

    fn reopen(
        &mut self,
        setting: Setting<'_>,
        at: Point<'_>,
        extension: &mut Extension,
    ) -> Result<(), Error> {
        let leeway = Leeway {
            held: &memory::filled(false, at.y.len())?,
            by_impulse: false,
        };
        match self.start(setting, at, &[leeway]) {
            // The analysis is there all the same, and a restart gets by where a start does not.
            Err(error) if error.kind() == ErrorKind::InitCond && self.reduction.is_some() => {}
            other => other?,
        }
        self.adopt(setting, extension)?;
        extension.y[..at.y.len()].copy_from_slice(at.y);
        Ok(())
    }

    /// Takes the last analysis for that of a new run.
    fn adopt(&mut self, setting: Setting<'_>, extension: &mut Extension) -> Result<(), Error> {
        self.options = setting.options.clone();
        self.options.interrupt = Default::default();
        let follower = &self.reduction().follower;
        memory::refill_with_zeros(&mut extension.y, follower.addresses.size)?;
        memory::refill_with_zeros(&mut extension.yp, follower.addresses.size)?;
        extension.untested = untested(follower)?;
        self.untested = memory::copied(&extension.untested)?;
        Ok(())
    }

    fn hand_out_start(&mut self, draft: Draft<'_>, params: &[f64]) -> Result<(), Error> {
        self.reduction().follower.unload(draft.y, draft.yp);
        self.started = Some(Start {
            t: draft.t,
            y: memory::copied(draft.y)?,
            params: memory::copied(params)?,
        });
        Ok(())
    }

    fn start(
        &mut self,
        setting: Setting<'_>,
        guess: Point<'_>,
        choices: &[Leeway<'_>],
    ) -> Result<(), Error> {
        let result = Reduction::start(&mut self.reduction, self.form, setting, guess, choices);
        let shape = self.reduction.as_ref().map(|found| &found.follower.shape);
        self.structure = shape.map(|shape| shape.structure()).transpose()?;
        self.started = None;
        result
    }

    /// Keeps what the user has written if it can, or else as much of it as `hold` names.
    fn restart(
        &mut self,
        setting: Setting<'_>,
        draft: &Draft<'_>,
        marks: &[bool],
    ) -> Result<(), Error> {
        let shape = &self.reduction().follower.shape;
        let (n, p) = (shape.jets.len(), &setting.options.params);
        let (t, y, yp) = (draft.t, &draft.y[..n], &draft.yp[..n]);
        let before = shape.structure()?.differentiations;
        let mut written = memory::copied(&shape.has_rate)?;
        let mut named = setting.options.held_marks(n)?;
        for j in 0..n {
            written[j] &= marks.get(j) == Some(&true);
            named[j] &= marks.get(j) == Some(&true);
        }
        let none = memory::filled(false, n)?;
        let mut choices = vec![&written[..], &named, &none];
        choices.dedup();
        let choices: Vec<_> = (choices.into_iter())
            .map(|held| Leeway {
                held,
                by_impulse: !held.contains(&true),
            })
            .collect();
        if let Err(error) = self.start(setting, Point { t, y, yp, p }, &choices) {
            // Close to a singular position a start is refused, though a run may well pass there.
            let (y, yp) = (&*draft.y, &*draft.yp);
            let goes_on = error.kind() == ErrorKind::InitCond
                && !marks.contains(&true)
                && (self.reduction.as_mut())
                    .is_some_and(|reduction| reduction.resume(setting, Point { t, y, yp, p }));
            if !goes_on {
                return Err(error);
            }
        }

        let follower = &self.reduction.as_ref().expect("it has started").follower;
        if follower.addresses.size == draft.y.len() && untested(follower)? == self.untested {
            return Ok(());
        }
        let after = &follower.shape.structure()?.differentiations;
        let rows = memory::indices(n, |row| before.get(row) != after.get(row))?;
        let place = match rows.is_empty() {
            true => String::new(),
            false => format!(" in {}", wording::equations(&setting.options.names, &rows)),
        };
        let message = format!(
            "at t = {}, a branch{place} or a change of the model changes which equations must be \
             differentiated, which is not supported within a run; start a new run from this state",
            Number(t)
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Turns a snag into what a callback of the user's would give. `r` is its output, if it has one.
    #[cold]
    fn pass_on(&mut self, snag: Snag, r: &mut [f64]) -> anyhow::Result<()> {
        let names = self.options.names.clone();
        let retry = |message: String| Err(anyhow::Error::new(Recoverable).context(message));
        match snag {
            // A trial point may lie on a branch that the solution never takes.
            Snag::Reshaped(rows) => retry(self.reduction().reshaped(&rows, &names)),
            Snag::Refused(Refusal::Fatal(error)) => Err(OwnFailure(error).into()),
            Snag::Refused(Refusal::Retry(setback)) => match setback.trouble {
                Trouble::Asked(error) => Err(error),
                Trouble::NonFinite { row, value, .. } if row < r.len() => {
                    r.fill(0.0);
                    r[row] = value;
                    Ok(())
                }
                Trouble::NonFinite { .. } => retry(setback.describe(&names)),
            },
        }
    }
}

/// The hidden unknowns, and the algebraic variables that follow from a differentiated equation.
fn untested(follower: &Follower) -> Result<Vec<usize>, OutOfMemory> {
    let shape = &follower.shape;
    memory::indices(follower.addresses.size, |unknown| {
        unknown >= shape.jets.len() || shape.is_untested(unknown)
    })
}
