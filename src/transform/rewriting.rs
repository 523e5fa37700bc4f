//! A [`Reduction`] as the run sees it.

use super::recording::{Form, Symbol};
use super::reduction::{Reduction, Setting};
use super::system::{Follower, Snag};
use crate::autodiff::{Differentiable, Point};
use crate::error::{Error, ErrorKind};
use crate::jacobian::Jacobian;
use crate::memory::{self, OutOfMemory};
use crate::problem::{
    Draft, Extension, Options, OwnFailure, Recoverable, Refusal, Request, Rewriting, Tolerances,
    Trouble,
};
use crate::results::Structure;

/// Writes the outputs of a [`Form`] from the user data, t, y, y' and p.
type Outputs<D> =
    fn(&D, Form, Symbol, &[Symbol], &[Symbol], &[Symbol], &mut [Symbol]) -> anyhow::Result<()>;

pub(crate) struct Reduced<D> {
    outputs: Outputs<D>,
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
    /// The user's variables as they were last handed out, which tells what the user has written.
    shown: Vec<f64>,
    /// Nothing has happened since the start was found.
    just_opened: bool,
    /// What `visible` last gave.
    view: Vec<f64>,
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
    pub fn new(form: Form, outputs: Outputs<D>) -> Self {
        let run = Standing {
            form,
            reduction: None,
            structure: None,
            options: Options::default(),
            untested: Vec::new(),
            shown: Vec::new(),
            just_opened: false,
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
        let follower = &mut self.run.reduction().follower;
        follower.load(at);
        let result = (follower.follow(code)).and_then(|()| Ok(follower.residual(r)?));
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
        let follower = &mut self.run.reduction().follower;
        follower.load(at);
        let result = (follower.follow(code)).and_then(|()| Ok(follower.iteration_matrix(cj, out)?));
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
            shown,
            ..
        } = &mut self.run;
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
                return view.split_at(shown.len());
            }
        }
        (&at.y[..shown.len()], &at.yp[..shown.len()])
    }

    fn doubt_data(&mut self) {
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

    fn serve(&mut self, setting: Setting<'_>, request: Request<'_>) -> Result<(), Error> {
        let (p, names) = (&setting.options.params[..], &setting.options.names);
        let just_opened = std::mem::take(&mut self.just_opened);
        match request {
            Request::Open(guess, extension) => self.open(setting, guess, extension),
            Request::Complete(mut draft) => {
                if !just_opened {
                    self.restart(setting, &draft)?;
                }
                self.show(&mut draft);
                Ok(())
            }
            Request::Differentiate(at, perturbations) => {
                self.reduction().follower.load(at);
                self.reduction().differentiate_start(setting, perturbations)
            }
            Request::Project(mut draft, perturbations) => {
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
                self.show(&mut draft);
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
        self.start(setting, guess, &[&held])?;
        self.options = setting.options.clone();
        self.options.interrupt = Default::default();
        let follower = &self.reduction().follower;
        memory::refill_with_zeros(&mut extension.y, follower.addresses.size)?;
        memory::refill_with_zeros(&mut extension.yp, follower.addresses.size)?;
        (follower.addresses).unload(&follower.cells, &mut extension.y, &mut extension.yp);
        extension.untested = untested(follower)?;
        self.untested = memory::copied(&extension.untested)?;
        self.shown = memory::copied(&extension.y[..guess.y.len()])?;
        self.just_opened = true;
        Ok(())
    }

    fn start(
        &mut self,
        setting: Setting<'_>,
        guess: Point<'_>,
        held: &[&[bool]],
    ) -> Result<(), Error> {
        let result = Reduction::start(&mut self.reduction, self.form, setting, guess, held);
        let shape = self.reduction.as_ref().map(|found| &found.follower.shape);
        self.structure = shape.map(|shape| shape.structure()).transpose()?;
        result
    }

    /// Keeps what the user has written if it can, or else as much of it as `hold` names.
    fn restart(&mut self, setting: Setting<'_>, draft: &Draft<'_>) -> Result<(), Error> {
        let (n, p) = (self.shown.len(), &setting.options.params);
        let (t, y, yp) = (draft.t, &draft.y[..n], &draft.yp[..n]);
        let mut written = memory::copied(&self.reduction().follower.shape.has_rate)?;
        let mut named = setting.options.held_marks(n)?;
        for j in 0..n {
            written[j] &= y[j] != self.shown[j];
            named[j] &= y[j] != self.shown[j];
        }
        let none = memory::filled(false, n)?;
        let mut choices = vec![&written[..], &named, &none];
        choices.dedup();
        self.start(setting, Point { t, y, yp, p }, &choices)?;

        let follower = &self.reduction().follower;
        if follower.addresses.size == draft.y.len() && untested(follower)? == self.untested {
            return Ok(());
        }
        let message = "the equations now have another index or other constraints than when the run \
                       began, which a restart cannot follow; start a new run from this state";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Hands out the point.
    fn show(&mut self, draft: &mut Draft<'_>) {
        let follower = &self.reduction().follower;
        (follower.addresses).unload(&follower.cells, draft.y, draft.yp);
        let n = self.shown.len();
        self.shown.copy_from_slice(&draft.y[..n]);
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
    let (jets, offsets) = (&follower.shape.jets, &follower.shape.offsets);
    memory::indices(follower.addresses.size, |unknown| {
        (jets.get(unknown)).is_none_or(|jet| {
            offsets.highest[jet.variable] == 0 && offsets.depths[jet.variable] > 0
        })
    })
}
