//! What the analysis of the equations found.

/// What [`Ida::any_index`](crate::Ida::any_index) or [`Ida::lagrangian`](crate::Ida::lagrangian)
/// found in the equations.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Structure {
    /// The index of the equations as they were written: 0 for an ODE, and 3 for a mechanism.
    pub index: usize,
    /// How many initial values can be chosen freely. A planar pendulum has two: an angle, and its
    /// rate.
    pub degrees_of_freedom: usize,
    /// How often each equation is differentiated.
    pub differentiations: Vec<usize>,
}
