//! The problems of `vendor/problems/` as diffsol wants them: M y' = f(t, y), where M is a diagonal
//! of ones and zeros, with the product of f's Jacobian and a vector worked out by hand.

use std::f64::consts::PI;

use anyhow::{Result, bail};

const GRAVITY: f64 = 9.8;

pub trait Model {
    fn right_side(&self, t: f64, y: &[f64], f: &mut [f64]);
    fn product(&self, y: &[f64], v: &[f64], jv: &mut [f64]);
}

pub fn named(kind: &str, size: usize) -> Result<Box<dyn Model>> {
    Ok(match kind {
        "robertson" => Box::new(Robertson),
        "pendulum" => Box::new(Pendulum),
        "chain" => Box::new(Chain),
        "heat" => Box::new(Heat { m: size }),
        "food_web" => Box::new(FoodWeb::new(size)),
        "mean_field" => Box::new(MeanField::new(size)),
        other => bail!("no problem is called {other}"),
    })
}

struct Robertson;

impl Model for Robertson {
    fn right_side(&self, _t: f64, y: &[f64], f: &mut [f64]) {
        let first = 1e4 * y[1] * y[2] - 0.04 * y[0];
        f.copy_from_slice(&[first, -first - 3e7 * y[1] * y[1], y[0] + y[1] + y[2] - 1.0]);
    }

    fn product(&self, y: &[f64], v: &[f64], jv: &mut [f64]) {
        let first = 1e4 * (v[1] * y[2] + y[1] * v[2]) - 0.04 * v[0];
        jv.copy_from_slice(&[first, -first - 6e7 * y[1] * v[1], v[0] + v[1] + v[2]]);
    }
}

/// A vector in the plane.
#[derive(Clone, Copy, Default)]
struct Pair(f64, f64);

impl Pair {
    fn at(y: &[f64], index: usize) -> Self {
        Self(y[index], y[index + 1])
    }

    fn dot(self, other: Self) -> f64 {
        self.0 * other.0 + self.1 * other.1
    }

    fn times(self, factor: f64) -> Self {
        Self(factor * self.0, factor * self.1)
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    fn minus(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

/// The masses are 2 and 1.
struct Pendulum;

impl Pendulum {
    /// The first mass's position and velocity, then the same relative to the second mass.
    fn motion(y: &[f64]) -> [Pair; 4] {
        let [p, p2, w, w2] = [0, 2, 4, 6].map(|index| Pair::at(y, index));
        [p, w, p.minus(p2), w.minus(w2)]
    }
}

impl Model for Pendulum {
    fn right_side(&self, _t: f64, y: &[f64], f: &mut [f64]) {
        let [p, w, d, dw] = Self::motion(y);
        let (pull, weight) = (d.times(y[9]), Pair(0.0, -GRAVITY));
        let a1 = p.times(y[8]).plus(pull).times(0.5).plus(weight);
        let a2 = weight.minus(pull);
        let rods = [w.dot(w) + p.dot(a1), dw.dot(dw) + d.dot(a1.minus(a2))];
        f[..4].copy_from_slice(&y[4..8]);
        f[4..].copy_from_slice(&[a1.0, a1.1, a2.0, a2.1, rods[0], rods[1]]);
    }

    fn product(&self, y: &[f64], v: &[f64], jv: &mut [f64]) {
        let ([p, w, d, dw], [vp, vw, vd, vdw]) = (Self::motion(y), Self::motion(v));
        let (pull, v_pull) = (d.times(y[9]), vd.times(y[9]).plus(d.times(v[9])));
        let a1 = p.times(y[8]).plus(pull).times(0.5);
        let va1 = vp.times(y[8]).plus(p.times(v[8])).plus(v_pull).times(0.5);
        let rod1 = 2.0 * w.dot(vw) + vp.dot(a1) - GRAVITY * vp.1 + p.dot(va1);
        let rod2 = 2.0 * dw.dot(vdw) + vd.dot(a1.plus(pull)) + d.dot(va1.plus(v_pull));
        jv[..4].copy_from_slice(&v[4..8]);
        jv[4..].copy_from_slice(&[va1.0, va1.1, -v_pull.0, -v_pull.1, rod1, rod2]);
    }
}

struct Chain;

/// Walks down a chain, or down a vector shaped like one.
struct Walk<'a> {
    links: &'a [[f64; 5]],
    /// The rod above the current link.
    rod: Pair,
    velocity_above: Pair,
}

/// A link, with the rod above it, and the rod below with its multiplier.
struct Link {
    velocity: Pair,
    relative_velocity: Pair,
    rods: [Pair; 2],
    multipliers: [f64; 2],
}

impl<'a> Walk<'a> {
    fn new(y: &'a [f64]) -> Self {
        Self {
            links: y.as_chunks().0,
            rod: Pair::at(y, 0),
            velocity_above: Pair::default(),
        }
    }

    #[inline(always)]
    fn link(&mut self, i: usize) -> Link {
        let here = &self.links[i];
        let (rod_below, multiplier_below) = match self.links.get(i + 1) {
            Some(below) => (Pair::at(below, 0).minus(Pair::at(here, 0)), below[4]),
            None => (Pair::default(), 0.0),
        };
        let velocity = Pair::at(here, 2);
        let link = Link {
            velocity,
            relative_velocity: velocity.minus(self.velocity_above),
            rods: [self.rod, rod_below],
            multipliers: [here[4], multiplier_below],
        };
        (self.rod, self.velocity_above) = (rod_below, velocity);
        link
    }
}

impl Link {
    fn pull(&self, multipliers: [f64; 2]) -> Pair {
        let [above, below] = self.rods;
        above
            .times(multipliers[0])
            .minus(below.times(multipliers[1]))
    }

    fn acceleration(&self) -> Pair {
        self.pull(self.multipliers).minus(Pair(0.0, GRAVITY))
    }
}

impl Model for Chain {
    fn right_side(&self, _t: f64, y: &[f64], f: &mut [f64]) {
        let (mut walk, mut a_above) = (Walk::new(y), Pair::default());
        for (i, f) in f.as_chunks_mut().0.iter_mut().enumerate() {
            let link = walk.link(i);
            let (a, dw) = (link.acceleration(), link.relative_velocity);
            let rod = dw.dot(dw) + link.rods[0].dot(a.minus(a_above));
            *f = [link.velocity.0, link.velocity.1, a.0, a.1, rod];
            a_above = a;
        }
    }

    fn product(&self, y: &[f64], v: &[f64], jv: &mut [f64]) {
        let (mut walk, mut v_walk) = (Walk::new(y), Walk::new(v));
        let [mut a_above, mut va_above] = [Pair::default(); 2];
        for (i, jv) in jv.as_chunks_mut().0.iter_mut().enumerate() {
            let (link, v) = (walk.link(i), v_walk.link(i));
            let a = link.acceleration();
            let va = link.pull(v.multipliers).plus(v.pull(link.multipliers));
            let rod = 2.0 * link.relative_velocity.dot(v.relative_velocity)
                + v.rods[0].dot(a.minus(a_above))
                + link.rods[0].dot(va.minus(va_above));
            *jv = [v.velocity.0, v.velocity.1, va.0, va.1, rod];
            (a_above, va_above) = (a, va);
        }
    }
}

struct Heat {
    m: usize,
}

impl Model for Heat {
    fn right_side(&self, _t: f64, y: &[f64], f: &mut [f64]) {
        let (m, weight) = (self.m, ((self.m - 1) as f64).powi(2));
        f.copy_from_slice(y);
        for k in (m + 1..m * (m - 1)).step_by(m) {
            let [a, b, c, d, here] = [k - 1, k + 1, k - m, k + m, k].map(|at| &y[at..][..m - 2]);
            for (i, f) in f[k..][..m - 2].iter_mut().enumerate() {
                *f = weight * (a[i] + b[i] + c[i] + d[i] - 4.0 * here[i]);
            }
        }
    }

    fn product(&self, _y: &[f64], v: &[f64], jv: &mut [f64]) {
        self.right_side(0.0, v, jv);
    }
}

struct FoodWeb {
    m: usize,
    growth: Vec<f64>,
}

impl FoodWeb {
    fn new(m: usize) -> Self {
        let growth = (0..m * m).map(|point| {
            let [x, y] = [point % m, point / m].map(|i| i as f64 / (m - 1) as f64);
            1.0 + 50.0 * x * y + 1000.0 * (4.0 * PI * x).sin() * (4.0 * PI * y).sin()
        });
        let growth = growth.collect();
        Self { m, growth }
    }

    /// The diffusion of `u`, plus the `reaction` at each point.
    fn diffuse(&self, u: &[f64], out: &mut [f64], reaction: impl Fn(usize) -> [f64; 2]) {
        let (m, u) = (self.m, u.as_chunks::<2>().0);
        let weights = [1.0, 0.05].map(|rate| rate * ((m - 1) as f64).powi(2));
        let mirrored = |i: usize| [i.abs_diff(1), if i + 1 < m { i + 1 } else { m - 2 }];
        for (j, out) in out.as_chunks_mut().0.chunks_exact_mut(m).enumerate() {
            let [south, north] = mirrored(j).map(|j| &u[j * m..][..m]);
            let row = &u[j * m..][..m];
            for (i, out) in out.iter_mut().enumerate() {
                let ([west, east], reaction) = (mirrored(i), reaction(j * m + i));
                *out = [0, 1].map(|s| {
                    let around = south[i][s] + north[i][s] + row[west][s] + row[east][s];
                    weights[s] * (around - 4.0 * row[i][s]) + reaction[s]
                });
            }
        }
    }

    /// The growth of each species per head.
    fn rates(&self, point: usize, [c, d]: [f64; 2]) -> [f64; 2] {
        let b = self.growth[point];
        [b - c - 0.5e-6 * d, 1e4 * c - d - b]
    }
}

impl Model for FoodWeb {
    fn right_side(&self, _t: f64, y: &[f64], f: &mut [f64]) {
        self.diffuse(y, f, |point| {
            let here = y.as_chunks().0[point];
            let rates = self.rates(point, here);
            [here[0] * rates[0], here[1] * rates[1]]
        });
    }

    fn product(&self, y: &[f64], v: &[f64], jv: &mut [f64]) {
        self.diffuse(v, jv, |point| {
            let ([c, d], [vc, vd]) = (y.as_chunks().0[point], v.as_chunks().0[point]);
            let rates = self.rates(point, [c, d]);
            [
                vc * rates[0] - c * (vc + 0.5e-6 * vd),
                vd * rates[1] + d * (1e4 * vc - vd),
            ]
        });
    }
}

struct MeanField {
    /// Each cell's position, and the factor of its imbalance.
    cells: Vec<(f64, f64)>,
}

impl MeanField {
    fn new(n: usize) -> Self {
        let cells = (0..n).map(|i| {
            let x = (i as f64 + 0.5) / n as f64;
            (
                x,
                if i % 10 == 9 {
                    1.0
                } else {
                    -1.0 - 999.0 * x * x
                },
            )
        });
        let cells = cells.collect();
        Self { cells }
    }

    /// The mean of `u`, and that of x y u.
    fn means(&self, y: &[f64], u: &[f64]) -> [f64; 2] {
        let terms = self.cells.iter().zip(y).zip(u);
        let sums = terms.fold([0.0; 2], |[a, b], (((x, _), y), u)| [a + u, b + x * y * u]);
        sums.map(|sum| sum / y.len() as f64)
    }
}

impl Model for MeanField {
    fn right_side(&self, t: f64, y: &[f64], f: &mut [f64]) {
        let ([a, b], drive) = (self.means(y, y), 1.0 - t.cos());
        for ((f, (x, factor)), y) in f.iter_mut().zip(&self.cells).zip(y) {
            *f = factor * (y + y * y * y - ((1.0 + x) * drive + x * a / 2.0 - (1.0 - x) * b));
        }
    }

    fn product(&self, y: &[f64], v: &[f64], jv: &mut [f64]) {
        let [a, half_b] = self.means(y, v);
        for (((jv, (x, factor)), y), v) in jv.iter_mut().zip(&self.cells).zip(y).zip(v) {
            *jv = factor * ((1.0 + 3.0 * y * y) * v - x * a / 2.0 + (1.0 - x) * 2.0 * half_b);
        }
    }
}
