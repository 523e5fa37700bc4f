//! Telling a run that advances from one that stalls or crawls.

/// The pace is judged after this many steps.
const WINDOW: u64 = 100;
/// Honest runs reach 20 successive windows that crawl.
const CRAWL_WINDOWS: u32 = 25;
/// A run that no recovery could speed up is ended after this many windows.
const PATIENCE: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slowness {
    /// Steps move time by little more than its rounding.
    Stall,
    /// Newton's method fails in every third step.
    NewtonCrawl,
    /// The error test rejects two attempts for three steps.
    ErrorCrawl,
    /// Every tenth step is rejected, at a pace that would use up the steps.
    Trudge,
    /// It has stalled for long, or limps too slowly to arrive: the last `steps` gained `advance`.
    Hopeless { steps: u64, advance: f64 },
}

#[derive(Default)]
pub(crate) struct Pace {
    /// Newton's method has failed in every tenth step of the last window.
    pub newton_struggles: bool,
    /// At the start of the window: the time, and the failures of Newton's method and the error test.
    t: f64,
    failures: [u64; 2],
    /// The successive windows that crawl.
    crawling: u32,
    /// The successive windows with many rejections at a low order.
    trapped: u32,
    /// The successive windows that are too slow, and the time at which they began.
    slow: (u32, f64),
}

impl Pace {
    pub fn launch(&mut self, t: f64) {
        *self = Self {
            t,
            ..Self::default()
        };
    }

    /// Whether step number `count` since the launch ends a window.
    #[inline]
    pub fn is_due(count: u64) -> bool {
        count.is_multiple_of(WINDOW)
    }

    /// Whether it is time to ask what keeps the run at this `order`. Call it before `judge`.
    pub fn suspects_a_trap(&mut self, failures: [u64; 2], order: usize) -> bool {
        let is_stuck = order <= 2 && failures[1] - self.failures[1] >= 25;
        self.trapped = if is_stuck { self.trapped + 1 } else { 0 };
        self.trapped >= 2 && self.trapped.is_power_of_two()
    }

    /// Ends a window at `t`, with these `failures` since the launch. A run at the `least` speed, in
    /// time per step, would use up its steps a hundred times over.
    pub fn judge(&mut self, t: f64, failures: [u64; 2], least: f64) -> Option<Slowness> {
        let [newton, error] = [0, 1].map(|kind| failures[kind] - self.failures[kind]);
        let start = std::mem::replace(&mut self.t, t);
        (self.failures, self.newton_struggles) = (failures, newton >= 10);
        let speed = (t - start).abs() / WINDOW as f64;
        let stalls = speed <= 100.0 * f64::EPSILON * t.abs();
        let limps = speed < least && newton + error >= 15;
        self.slow = match self.slow {
            _ if !stalls && !limps => (0, t),
            (0, _) => (1, start),
            (windows, since) => (windows + 1, since),
        };
        let trudges = newton + error >= 10 && speed < 100.0 * least;
        let crawl = [
            (trudges, Slowness::Trudge),
            (newton >= 35, Slowness::NewtonCrawl),
            (error >= 70, Slowness::ErrorCrawl),
        ];
        let crawl = crawl
            .into_iter()
            .find_map(|(holds, kind)| holds.then_some(kind));
        self.crawling = if crawl.is_some() {
            self.crawling + 1
        } else {
            0
        };
        if self.slow.0 >= PATIENCE {
            let (steps, advance) = (u64::from(self.slow.0) * WINDOW, (t - self.slow.1).abs());
            return Some(Slowness::Hopeless { steps, advance });
        }
        (crawl.filter(|_| self.crawling.is_multiple_of(CRAWL_WINDOWS)))
            .or((stalls && self.slow.0 <= 3).then_some(Slowness::Stall))
    }
}
