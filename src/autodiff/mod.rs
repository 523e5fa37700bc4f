//! Derivatives of a residual: dual numbers, sparsity and colouring.
