//! A model behind diffsol's traits. Its closure builder would be shorter, but takes no pattern and
//! finds one in time and memory that grow as n².

use anyhow::Result;
use diffsol::matrix::sparsity::MatrixSparsity;
use diffsol::{
    ConstantOp, JacobianColoring, LinearOp, Matrix, NonLinearOp, NonLinearOpJacobian, OdeEquations,
    OdeEquationsRef, Op, Vector, VectorIndex,
};
use peer_protocol::Job;

use crate::models::Model;

pub struct Equations<'a, M: Matrix> {
    job: &'a Job,
    model: &'a dyn Model,
    context: M::C,
    sparsity: Option<M::Sparsity>,
    colouring: Option<JacobianColoring<M>>,
    mass: Diagonal<M>,
}

/// The mass matrix, with the places of its values in the matrix and in the vector.
struct Diagonal<M: Matrix> {
    values: M::V,
    sparsity: M::Sparsity,
    in_matrix: <M::V as Vector>::Index,
    in_vector: <M::V as Vector>::Index,
}

impl<'a, M: Matrix<T = f64>> Equations<'a, M> {
    pub fn new(job: &'a Job, model: &'a dyn Model, has_pattern: bool) -> Result<Self> {
        let (n, context) = (job.y0.len(), M::C::default());
        let sparsity =
            has_pattern.then(|| M::Sparsity::try_from_indices(n, n, job.pattern.clone()));
        let sparsity = sparsity.transpose()?;
        // Colouring a full matrix would take long and save nothing.
        let colouring = sparsity
            .as_ref()
            .filter(|_| job.pattern.len() < n * n)
            .map(|sparsity| JacobianColoring::new(sparsity, &job.pattern, context.clone()));
        let differential: Vec<_> = (0..n).filter(|&i| job.differential[i] != 0.0).collect();
        let entries: Vec<_> = differential.iter().map(|&i| (i, i)).collect();
        let diagonal = M::Sparsity::try_from_indices(n, n, entries.clone())?;
        let mass = Diagonal {
            values: M::V::from_slice(&job.differential, context.clone()),
            in_matrix: diagonal.get_index(&entries, context.clone()),
            in_vector: VectorIndex::from_vec(differential, context.clone()),
            sparsity: diagonal,
        };
        Ok(Self {
            job,
            model,
            context,
            sparsity,
            colouring,
            mass,
        })
    }
}

impl<M: Matrix<T = f64>> Op for Equations<'_, M> {
    type T = f64;
    type V = M::V;
    type M = M;
    type C = M::C;

    fn context(&self) -> &M::C {
        &self.context
    }

    fn nstates(&self) -> usize {
        self.job.y0.len()
    }

    fn nout(&self) -> usize {
        self.nstates()
    }

    fn nparams(&self) -> usize {
        0
    }
}

// The right side.
impl<M: Matrix<T = f64>> NonLinearOp for Equations<'_, M> {
    fn call_inplace(&self, y: &M::V, t: f64, f: &mut M::V) {
        f.for_each_batch_host([y], |f, [y], _| self.model.right_side(t, y, f));
    }
}

impl<M: Matrix<T = f64>> NonLinearOpJacobian for Equations<'_, M> {
    fn jac_mul_inplace(&self, y: &M::V, _t: f64, v: &M::V, jv: &mut M::V) {
        jv.for_each_batch_host([y, v], |jv, [y, v], _| self.model.product(y, v, jv));
    }

    fn jacobian_inplace(&self, y: &M::V, t: f64, jacobian: &mut M) {
        match &self.colouring {
            Some(colours) => colours.jacobian_inplace(self, y, t, jacobian),
            None => self._default_jacobian_inplace(y, t, jacobian),
        }
    }

    fn jacobian_sparsity(&self) -> Option<M::Sparsity> {
        self.sparsity.clone()
    }
}

// The mass matrix.
impl<M: Matrix<T = f64>> LinearOp for Equations<'_, M> {
    fn gemv_inplace(&self, x: &M::V, _t: f64, beta: f64, y: &mut M::V) {
        y.for_each_batch_host([x], |y, [x], _| {
            for ((y, x), mass) in y.iter_mut().zip(x).zip(&self.job.differential) {
                *y = mass * x + beta * *y;
            }
        });
    }

    fn matrix_inplace(&self, _t: f64, matrix: &mut M) {
        let mass = &self.mass;
        matrix.set_data_with_indices(&mass.in_matrix, &mass.in_vector, &mass.values);
    }

    fn sparsity(&self) -> Option<M::Sparsity> {
        Some(self.mass.sparsity.clone())
    }
}

// The start.
impl<M: Matrix<T = f64>> ConstantOp for Equations<'_, M> {
    fn call_inplace(&self, _t: f64, y: &mut M::V) {
        y.for_each_batch_host([], |y, [], _| y.copy_from_slice(&self.job.y0));
    }
}

impl<'a, M: Matrix<T = f64>> OdeEquationsRef<'a> for Equations<'_, M> {
    type Rhs = &'a Self;
    type Mass = &'a Self;
    type Init = &'a Self;
    type Root = &'a Self;
    type Out = &'a Self;
    type Reset = &'a Self;
}

impl<M: Matrix<T = f64>> OdeEquations for Equations<'_, M> {
    fn rhs(&self) -> &Self {
        self
    }

    fn mass(&self) -> Option<&Self> {
        Some(self)
    }

    fn init(&self) -> &Self {
        self
    }

    fn set_params(&mut self, _p: &M::V) {}

    fn get_params(&self, _p: &mut M::V) {}
}
