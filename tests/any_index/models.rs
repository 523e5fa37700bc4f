//! The models that several tests use, and short ways to write others.

use sundials_ida::{Builder, Ida};

pub use crate::common::checks::failure;
pub use crate::common::problems::Rods;

pub const G: f64 = Rods::GRAVITY;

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

pub const PENDULUM: Rods = Rods {
    links: 1,
    length: 1.0,
};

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

pub fn slope<const N: usize>(function: impl Fn(f64) -> [f64; N], at: f64) -> [f64; N] {
    let (ahead, behind) = (function(at + 1e-5), function(at - 1e-5));
    std::array::from_fn(|j| (ahead[j] - behind[j]) / 2e-5)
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
