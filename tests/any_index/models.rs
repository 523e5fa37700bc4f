//! The models that several tests use, and short ways to write others.

use sundials_ida::{Builder, Ida, Lagrangian, Scalar, anyhow::Result};

pub use crate::common::checks::failure;

pub const G: f64 = 9.8;

/// A `Model` from the list of its residuals.
macro_rules! model {
    (|$t:ident, $y:ident, $yp:ident, $p:ident| $rows:expr) => {{
        struct Written;
        impl sundials_ida::Model for Written {
            #[allow(unused_variables)]
            fn residual<S: sundials_ida::Scalar>(
                &self,
                $t: S,
                $y: &[S],
                $yp: &[S],
                $p: &[S],
                r: &mut [S],
            ) -> sundials_ida::anyhow::Result<()> {
                let rows = $rows;
                r[..rows.len()].copy_from_slice(&rows);
                Ok(())
            }
        }
        Written
    }};
}
pub(super) use model;

/// The textbook pendulum of index 3. Its parameters are gravity and the length.
pub fn textbook() -> Builder<'static, impl Send> {
    let pendulum = model!(|t, y, yp, p| [
        yp[0] - y[2],
        yp[1] - y[3],
        yp[2] + y[4] * y[0],
        yp[3] + y[4] * y[1] + p[0],
        y[0] * y[0] + y[1] * y[1] - p[1] * p[1],
    ]);
    let names = ["x", "y", "u", "v", "rod"];
    Ida::any_index(pendulum).names(names).params([G, 1.0])
}

pub fn names<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(String::from).into()
}

/// Unit masses on rods. With one link it is the pendulum, and its multiplier the tension.
pub struct Chain {
    pub links: usize,
    pub length: f64,
}

pub const PENDULUM: Chain = Chain {
    links: 1,
    length: 1.0,
};

impl Lagrangian for Chain {
    fn coordinates(&self) -> Vec<String> {
        let pair = |i| [format!("x{i}"), format!("y{i}")];
        (0..self.links).flat_map(pair).collect()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        let kinetic: S = v.iter().map(|&v| 0.5 * v * v).sum();
        Ok(kinetic - G * q.iter().skip(1).step_by(2).sum::<S>())
    }

    fn holonomic_names(&self) -> Vec<String> {
        (0..self.links).map(|i| format!("rod{i}")).collect()
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        let mut above = [S::from(0.0); 2];
        for (g, &[x, y]) in g.iter_mut().zip(q.as_chunks().0) {
            let square = (x - above[0]).powi(2) + (y - above[1]).powi(2);
            *g = (self.length * self.length - square) / (2.0 * self.length);
            above = [x, y];
        }
        Ok(())
    }
}

/// Jacobi's sn, cn and dn of modulus `k`, by the descending Landen transformation.
fn jacobi(u: f64, k: f64) -> [f64; 3] {
    if k < 1e-9 {
        return [u.sin(), u.cos(), 1.0];
    }
    let complement = (1.0 - k * k).sqrt();
    let smaller = (1.0 - complement) / (1.0 + complement);
    let [sn, cn, dn] = jacobi(u / (1.0 + smaller), smaller);
    let term = smaller * sn * sn;
    [(1.0 + smaller) * sn, cn * dn, 1.0 - term].map(|part| part / (1.0 + term))
}

/// x, y, u, v and the tension per length of a pendulum that leaves the bottom fast enough to go
/// over the top. Half its angle is then Jacobi's amplitude.
pub fn whirling(gravity: f64, length: f64, speed: f64, t: f64) -> [f64; 5] {
    let first_rate = speed / length;
    let [sn, cn, dn] = jacobi(
        first_rate * t / 2.0,
        2.0 * (gravity * length).sqrt() / speed,
    );
    let (sin, cos, rate) = (2.0 * sn * cn, cn * cn - sn * sn, first_rate * dn);
    let [x, y] = [length * sin, -length * cos];
    [
        x,
        y,
        -y * rate,
        x * rate,
        rate * rate + gravity * cos / length,
    ]
}

pub fn times(end: f64, count: u32) -> Vec<f64> {
    (0..=count)
        .map(|k| end * f64::from(k) / f64::from(count))
        .collect()
}

#[track_caller]
pub fn assert_near<'f>(found: impl IntoIterator<Item = &'f f64>, expected: &[f64], tolerance: f64) {
    let found: Vec<_> = found.into_iter().copied().collect();
    let near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(near),
        "{found:?} is not {expected:?}"
    );
}
