//! Reverse mode: a weighted sum of residuals differentiated against every input at once.

use std::iter;

use super::active::chain;
use super::frame::Frame;
use super::graph::Recording;
use super::recorded::{TAPE, Taped};
use super::{Differentiable, DifferentiableObjective, Failure, ObjectiveTerm, Point};
use crate::memory::refill;

/// One recorded evaluation, and the workspace to sweep it backwards.
#[derive(Default)]
pub(super) struct TapedCall {
    graph: Recording<[f64; 2]>,
    pub frame: Frame<Taped>,
    /// The vertex and the factor of each result. Empty if the recording failed.
    results: Vec<(u32, f64)>,
    adjoints: Vec<f64>,
}

impl TapedCall {
    /// Records `run`, which leaves its results in `frame.r`.
    pub fn record(
        &mut self,
        at: Point,
        run: impl FnOnce(&mut Frame<Taped>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Self { graph, frame, .. } = self;
        self.results.clear();
        graph.record(&TAPE, frame, at, Taped::of, run)??;
        refill(&mut self.adjoints, iter::repeat_n(0.0, graph.len()))?;
        let mut lost = false;
        let results = frame.r.iter().map(|r| {
            let number = graph.number(r.derivative.vertex);
            lost |= number.is_none();
            (number.unwrap_or(0), r.derivative.factor)
        });
        refill(&mut self.results, results)?;
        if lost {
            self.results.clear();
            return Err(Failure::User(anyhow::anyhow!(
                "an adjoint gradient, or the time of an event, cannot follow a `Scalar` that was computed on another thread \
                 or kept from another call; compute on the calling thread, and keep only `value()`"
            )));
        }
        Ok(())
    }

    /// Writes the gradient of `weights · results` to `outputs`, which take the inputs in order.
    /// Leaves the adjoints zero for the next sweep.
    pub fn sweep(&mut self, weights: &[f64], outputs: [&mut [f64]; 3]) {
        assert_eq!(weights.len(), self.results.len(), "no such recording");
        let adjoints = &mut self.adjoints[..];
        for (&(vertex, factor), &weight) in self.results.iter().zip(weights) {
            adjoints[vertex as usize] += chain(weight, factor);
        }
        for (k, node) in self.graph.nodes.iter().enumerate().rev() {
            let adjoint = std::mem::take(&mut adjoints[self.graph.first_node + k]);
            for (operand, weight) in node.operands.into_iter().zip(node.weights) {
                adjoints[operand as usize] += chain(adjoint, weight);
            }
        }
        let lengths = [&self.frame.y, &self.frame.yp, &self.frame.p].map(Vec::len);
        let mut rest = &mut adjoints[1..];
        for (output, len) in outputs.into_iter().zip(lengths) {
            let inputs;
            (inputs, rest) = rest.split_at_mut(len);
            if !output.is_empty() {
                output.copy_from_slice(inputs);
            }
        }
        adjoints[..self.graph.first_node].fill(0.0);
    }
}

/// Gradients of a model and of an objective. Outputs are overwritten; pass an empty slice for one
/// that is not wanted.
#[derive(Default)]
pub(crate) struct Tape {
    residual: TapedCall,
    objective: TapedCall,
}

impl Tape {
    /// Linearises the model at a point.
    pub fn record(&mut self, model: &dyn Differentiable, at: Point) -> Result<(), Failure> {
        self.residual.record(at, |frame| model.evaluate(frame))
    }

    /// `wᵀF_y`, `wᵀF_yp` and `wᵀF_p` at the point of the last `record`, which must have succeeded.
    pub fn pull_back(
        &mut self,
        w: &[f64],
        out_y: &mut [f64],
        out_yp: &mut [f64],
        out_p: &mut [f64],
    ) {
        self.residual.sweep(w, [out_y, out_yp, out_p]);
    }

    /// The value and the gradient of one term. The model's recording stays as it is.
    #[expect(
        clippy::too_many_arguments,
        reason = "a term's arguments and gradients"
    )]
    pub fn objective(
        &mut self,
        objective: &dyn DifferentiableObjective,
        term: ObjectiveTerm,
        t: f64,
        y: &[f64],
        p: &[f64],
        out_y: &mut [f64],
        out_p: &mut [f64],
    ) -> Result<f64, Failure> {
        self.objective.record(Point { t, y, yp: &[], p }, |frame| {
            let result = objective.taped(term, frame);
            Ok(refill(&mut frame.r, iter::once(result))?)
        })?;
        self.objective.sweep(&[1.0], [out_y, &mut [], out_p]);
        Ok(self.objective.frame.r[0].value)
    }
}
