//! The choice of instruction set.

/// The instruction set that kernels run on. One that names an extension proves that this CPU has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Isa {
    avx2: bool,
    avx512: bool,
}

impl Default for Isa {
    fn default() -> Self {
        Self::detect()
    }
}

impl Isa {
    /// Whatever the compiler assumes of the target.
    pub const PORTABLE: Self = Self {
        avx2: false,
        avx512: false,
    };

    /// The best that this CPU has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let (avx2, avx512) = (
            std::arch::is_x86_feature_detected!("avx2"),
            std::arch::is_x86_feature_detected!("avx512f"),
        );
        #[cfg(not(target_arch = "x86_64"))]
        let (avx2, avx512) = (false, false);
        Self { avx2, avx512 }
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

    /// Like `run`, with AVX-512 if there is that. It pays only where arithmetic is the limit, and
    /// not memory.
    #[inline(always)]
    pub fn run_widest<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.avx512 {
            #[target_feature(enable = "avx512f")]
            fn with_avx512<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            // SAFETY: only `detect` sets `avx512`, and only when the CPU has it.
            return unsafe { with_avx512(kernel) };
        }
        self.run(kernel)
    }
}
