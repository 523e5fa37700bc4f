//! The choice of instruction set.

/// The instruction set that kernels run on. One that says AVX2 proves that this CPU has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Isa {
    avx2: bool,
}

impl Default for Isa {
    fn default() -> Self {
        Self::detect()
    }
}

impl Isa {
    /// Whatever the compiler assumes of the target.
    pub const PORTABLE: Self = Self { avx2: false };

    /// The best that this CPU has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = std::arch::is_x86_feature_detected!("avx2");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self { avx2 }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn has_avx2(self) -> bool {
        self.avx2
    }

    /// Runs `kernel`, compiled for this instruction set. That reaches only the code that is inlined
    /// into it, so mark the closure and its callees `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            #[target_feature(enable = "avx2")]
            fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            // SAFETY: only `detect` sets `avx2`, and only when the CPU has it.
            return unsafe { with_avx2(kernel) };
        }
        kernel()
    }
}
