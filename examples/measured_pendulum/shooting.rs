//! Multiple shooting: fits the constants and the camera to many short windows of the film.
//!
//! Chaos forbids following a whole recording from one start, so every window has its own. That
//! adds four unknowns per window, but each start touches only its own rows and is eliminated from
//! the normal equations on the spot. The optimiser sees only the shared unknowns, and a square
//! root of the summed equations in place of a million rows.

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Matrix4xX, Owned, SMatrix};
use rayon::prelude::*;

use crate::camera::{Camera, TERMS};
use crate::frame::{Frame, straight_line_start};
use crate::model::CONSTANTS;
use crate::motion::{Constants, Simulator, Slopes, State};

/// The unknowns that all windows share: the constants, then the camera's weights.
const SHARED: usize = CONSTANTS.len() + 4 * TERMS;
/// Windows per parallel task. A fixed split keeps the sums the same on any number of cores.
pub const BATCH: usize = 16;
/// The misfit of a window that the solver cannot get through.
const LOST: f64 = 1000.0;

#[derive(Clone)]
pub struct Window<'a> {
    pub frames: &'a [Frame],
    pub zoom: f64,
    pub start: State,
    /// The root mean square error of the markers' coordinates, in thousandths of the arms.
    pub misfit: f64,
}

/// The fit so far.
#[derive(Clone)]
pub struct Rig {
    pub constants: Constants,
    pub camera: Camera,
}

impl Rig {
    fn unknowns(&self) -> DVector<f64> {
        DVector::from_iterator(SHARED, self.constants.iter().chain(&self.camera.0).copied())
    }

    fn from_unknowns(unknowns: &DVector<f64>) -> Self {
        let weights = &unknowns.as_slice()[CONSTANTS.len()..];
        Self {
            constants: std::array::from_fn(|k| unknowns[k]),
            camera: Camera(SMatrix::from_column_slice(weights)),
        }
    }
}

impl<'a> Window<'a> {
    pub fn new(frames: &'a [Frame], zoom: f64) -> Self {
        Self {
            frames,
            zoom,
            start: straight_line_start(frames),
            misfit: LOST,
        }
    }

    /// Linearises the errors of the first `count` frames and eliminates the start.
    fn linearise(
        &self,
        simulator: &mut Simulator,
        camera: &Camera,
        count: usize,
    ) -> Option<Reduced> {
        let motion = simulator.run(&self.start, count).ok()?;
        let by_start = motion.by_start.as_ref()?;
        let shared = if motion.by_constants.is_some() {
            SHARED
        } else {
            0
        };

        // The columns are the slopes by the start and by the shared unknowns, then the errors.
        let mut rows = DMatrix::zeros(4 * count, 4 + shared + 1);
        for (n, frame) in self.frames[..count].iter().enumerate() {
            let view = camera.view(motion.angles(n));
            let mut rows = rows.fixed_rows_mut::<4>(4 * n);
            for k in 0..4 {
                rows.set_column(k, &view.slope(by_start, n, k));
            }
            if let Some(by_constants) = &motion.by_constants {
                for k in 0..CONSTANTS.len() {
                    rows.set_column(4 + k, &view.slope(by_constants, n, k));
                }
                for k in 0..4 * TERMS {
                    rows[(k % 4, 4 + CONSTANTS.len() + k)] = view.terms[k / 4];
                }
            }
            rows.set_column(
                4 + shared,
                &(view.pose - frame.pose(frame.pivot, self.zoom)),
            );
        }

        let normal = rows.transpose() * &rows / (4 * count) as f64;
        let coupling = normal
            .fixed_rows::<4>(0)
            .columns(4, shared + 1)
            .into_owned();
        let start_shift = -normal.fixed_view::<4, 4>(0, 0).cholesky()?.solve(&coupling);
        let normal = normal.view_range(4.., 4..) + coupling.transpose() * &start_shift;
        Some(Reduced {
            normal,
            start_shift,
        })
    }

    /// Improves the start on ever more frames, so that each step begins close to its answer.
    fn settle(&mut self, simulator: &mut Simulator, camera: &Camera) {
        for count in [10, 40]
            .into_iter()
            .filter(|&count| count < self.frames.len())
        {
            if let Some(reduced) = self.linearise(simulator, camera, count) {
                self.start += reduced.start_shift.column(0);
            }
        }
    }
}

/// One window's least squares, as functions of (step in the shared unknowns, 1).
struct Reduced {
    /// The quadratic form of the mean squared error, with the start at its best.
    normal: DMatrix<f64>,
    /// The linear map to the step that takes the start there.
    start_shift: Matrix4xX<f64>,
}

/// All windows, linearised at one value of the shared unknowns.
#[derive(Clone)]
struct Pass<'a> {
    unknowns: DVector<f64>,
    windows: Vec<(Window<'a>, Matrix4xX<f64>)>,
    /// [Jacobian, residuals] of a small problem with the same cost, gradient and curvature.
    root: DMatrix<f64>,
}

impl<'a> Pass<'a> {
    fn new(unknowns: DVector<f64>, windows: &[Window<'a>], outlier: f64) -> Result<Self> {
        let rig = Rig::from_unknowns(&unknowns);
        let cauchy = |squared: f64| outlier.powi(2) * (squared / outlier.powi(2)).ln_1p();
        let batch = |batch: &[Window<'a>]| {
            let mut simulator = Simulator::new(&rig.constants, Slopes::StartAndConstants)?;
            let (mut sum, mut done) = (DMatrix::zeros(SHARED + 1, SHARED + 1), Vec::new());
            for window in batch {
                let reduced = window.linearise(&mut simulator, &rig.camera, window.frames.len());
                let Reduced {
                    mut normal,
                    start_shift,
                } = reduced.unwrap_or_else(Reduced::lost);
                // Cauchy's loss, so that windows which the model cannot explain count for less.
                let squared = normal[(SHARED, SHARED)].max(0.0);
                normal /= 1.0 + squared / outlier.powi(2);
                normal[(SHARED, SHARED)] = cauchy(squared);
                sum += normal;
                done.push((
                    Window {
                        misfit: squared.sqrt(),
                        ..*window
                    },
                    start_shift,
                ));
            }
            Ok((sum, done))
        };
        let batches: Result<Vec<_>> = windows.par_chunks(BATCH).map(batch).collect();
        let (sums, windows): (Vec<_>, Vec<_>) = batches?.into_iter().unzip();
        let mut sum: DMatrix<f64> = sums.into_iter().sum();
        // Rounding must not turn an unknown that is barely determined into a negative pivot.
        sum.set_diagonal(&(sum.diagonal() * (1.0 + 1e-10)));
        let factor = sum
            .cholesky()
            .context("the recordings do not determine the constants; both arms must swing")?;
        Ok(Self {
            unknowns,
            windows: windows.concat(),
            root: factor.l().transpose(),
        })
    }

    fn residuals(&self) -> DVector<f64> {
        self.root.column(SHARED).into_owned()
    }

    /// The windows, with the starts that this linearisation expects to suit `unknowns` best.
    fn windows_for(&self, unknowns: &DVector<f64>) -> Vec<Window<'a>> {
        let step = (unknowns - &self.unknowns).push(1.0);
        let moved = |(window, shift): &(Window<'a>, Matrix4xX<f64>)| Window {
            start: window.start + shift * &step,
            ..*window
        };
        self.windows.iter().map(moved).collect()
    }
}

impl Reduced {
    fn lost() -> Self {
        let mut normal = DMatrix::zeros(SHARED + 1, SHARED + 1);
        normal[(SHARED, SHARED)] = LOST * LOST;
        Self {
            normal,
            start_shift: Matrix4xX::zeros(SHARED + 1),
        }
    }
}

/// How hard to try.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The most passes over the windows.
    pub passes: usize,
    /// The misfit at which a window's weight is halved.
    pub outlier: f64,
}

struct Search<'a, 'b> {
    best: Pass<'a>,
    /// The last point tried, unless the passes have run out.
    trial: Option<Pass<'a>>,
    effort: Effort,
    progress: &'b dyn Fn(),
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Search<'_, '_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, unknowns: &DVector<f64>) {
        self.trial = None;
        if self.effort.passes <= 1 {
            return;
        }
        self.effort.passes -= 1;
        let windows = self.best.windows_for(unknowns);
        // A step so wild that no window survives is answered with a high cost, to be shortened.
        let trial =
            Pass::new(unknowns.clone(), &windows, self.effort.outlier).unwrap_or_else(|_| Pass {
                root: &self.best.root * 10.0,
                ..self.best.clone()
            });
        if trial.residuals().norm() < self.best.residuals().norm() {
            self.best = trial.clone();
        }
        self.trial = Some(trial);
        (self.progress)();
    }

    fn params(&self) -> DVector<f64> {
        self.trial.as_ref().unwrap_or(&self.best).unknowns.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        self.trial.as_ref().map(Pass::residuals)
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        Some(self.trial.as_ref()?.root.columns(0, SHARED).into_owned())
    }
}

/// Improves `rig` and the windows' starts. `bar` advances by the frames of each pass.
pub fn refine(
    rig: &mut Rig,
    windows: &mut Vec<Window<'_>>,
    effort: Effort,
    bar: &ProgressBar,
) -> Result<()> {
    windows.par_chunks_mut(BATCH).try_for_each(|batch| {
        let mut simulator = Simulator::new(&rig.constants, Slopes::Start)?;
        batch
            .iter_mut()
            .for_each(|window| window.settle(&mut simulator, &rig.camera));
        anyhow::Ok(())
    })?;
    let frames: usize = windows.iter().map(|window| window.frames.len()).sum();
    let progress = &|| bar.inc(frames as u64);
    let best = Pass::new(rig.unknowns(), windows, effort.outlier)?;
    progress();

    let search = Search {
        trial: Some(best.clone()),
        best,
        effort,
        progress,
    };
    let (Search { best, effort, .. }, _) =
        LevenbergMarquardt::new().with_ftol(1e-4).minimize(search);
    bar.inc((frames * (effort.passes - 1)) as u64);
    *rig = Rig::from_unknowns(&best.unknowns);
    *windows = best.windows_for(&best.unknowns);
    Ok(())
}
