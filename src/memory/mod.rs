//! Allocation that reports failure instead of aborting, for every size that a user chooses.

#[cfg(any(test, feature = "_refusals"))]
pub mod refusals;
#[cfg(test)]
mod tests;

/// An allocation was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OutOfMemory {
    /// The size that was asked for; `usize::MAX` if computing it overflowed.
    pub bytes: usize,
}

impl OutOfMemory {
    /// The failure to allocate `len` values of `T`.
    pub fn of<T>(len: usize) -> Self {
        Self {
            bytes: len.saturating_mul(size_of::<T>()),
        }
    }
}

/// Makes room for `additional` more values.
pub(crate) fn reserve<T>(vec: &mut Vec<T>, additional: usize) -> Result<(), OutOfMemory> {
    let refused = OutOfMemory::of::<T>(vec.len().saturating_add(additional));
    #[cfg(any(test, feature = "_refusals"))]
    if additional > vec.capacity() - vec.len() && refusals::refuses() {
        return Err(refused);
    }
    vec.try_reserve(additional).map_err(|_| refused)
}

/// `Vec::with_capacity`.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>, OutOfMemory> {
    #[cfg(any(test, feature = "_refusals"))]
    if refusals::refuses() {
        return Err(OutOfMemory::of::<T>(len));
    }
    let mut vec = Vec::new();
    vec.try_reserve_exact(len)
        .map_err(|_| OutOfMemory::of::<T>(len))?;
    Ok(vec)
}

/// `vec![value; len]`.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>, OutOfMemory> {
    let mut vec = with_capacity(len)?;
    vec.resize(len, value);
    Ok(vec)
}

/// `slice.to_vec()`.
pub(crate) fn copied<T: Clone>(slice: &[T]) -> Result<Vec<T>, OutOfMemory> {
    let mut vec = with_capacity(slice.len())?;
    vec.extend_from_slice(slice);
    Ok(vec)
}

/// `items.collect()`.
pub(crate) fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, OutOfMemory> {
    let mut vec = with_capacity(items.len())?;
    vec.extend(items);
    Ok(vec)
}

/// The indices below `n` that pass a test.
pub(crate) fn indices(n: usize, test: impl Fn(usize) -> bool) -> Result<Vec<usize>, OutOfMemory> {
    let mut passed = Vec::new();
    for index in (0..n).filter(|&index| test(index)) {
        push(&mut passed, index)?;
    }
    Ok(passed)
}

/// Replaces the contents of a workspace, which allocates only when it has to grow.
#[inline]
pub(crate) fn refill<T>(
    vec: &mut Vec<T>,
    items: impl ExactSizeIterator<Item = T>,
) -> Result<(), OutOfMemory> {
    vec.clear();
    if vec.capacity() < items.len() {
        *vec = with_capacity(items.len())?;
    }
    vec.extend(items);
    Ok(())
}

/// Makes a workspace hold `len` zeros.
pub(crate) fn refill_with_zeros(vec: &mut Vec<f64>, len: usize) -> Result<(), OutOfMemory> {
    refill(vec, std::iter::repeat_n(0.0, len))
}

/// `vec.push(value)`.
#[inline]
pub(crate) fn push<T>(vec: &mut Vec<T>, value: T) -> Result<(), OutOfMemory> {
    if vec.len() == vec.capacity() {
        reserve(vec, 1)?;
    }
    vec.push(value);
    Ok(())
}

/// Tries an allocation of `words` doubles that SUNDIALS or faer is about to make without a check.
pub(crate) fn rehearse(words: usize) -> Result<(), OutOfMemory> {
    // The optimiser may remove an allocation that is never used.
    with_capacity::<f64>(words).map(|trial| drop(std::hint::black_box(trial)))
}
