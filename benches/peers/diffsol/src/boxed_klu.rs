//! diffsol's KLU solver keeps a pointer into itself, and the BDF solver then moves it, after which
//! runs fail at random. In a box it stays put.

use diffsol::{FaerContext, FaerSparseMat, FaerVec, KLU, LaError};
use diffsol_la::{LinearOp, LinearSolver};

type M = FaerSparseMat<f64>;
type V = FaerVec<f64>;

#[derive(Default)]
pub struct BoxedKlu(Box<KLU<M>>);

impl LinearSolver<M> for BoxedKlu {
    fn set_sparsity<C: LinearOp<T = f64, V = V, M = M, C = FaerContext>>(&mut self, op: &C) {
        self.0.set_sparsity(op);
    }

    fn set_linearisation<C: LinearOp<T = f64, V = V, M = M, C = FaerContext>>(&mut self, op: &C) {
        self.0.set_linearisation(op);
    }

    fn solve_in_place(&self, x: &mut V) -> Result<(), LaError> {
        self.0.solve_in_place(x)
    }

    fn solve_transpose_in_place(&self, x: &mut V) -> Result<(), LaError> {
        self.0.solve_transpose_in_place(x)
    }
}
