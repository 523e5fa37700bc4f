//! Numbers with a decimal point or a decimal comma.

use anyhow::{Result, bail};

pub fn number(cell: &str) -> Option<f64> {
    cell.parse()
        .or_else(|_| cell.replace(',', ".").parse())
        .ok()
}

/// 1,250 and 1.250 may each be a thousand and more. They are decimals only if some other cell
/// shows that the file uses that mark for decimals.
#[derive(Default)]
pub struct DecimalMarks {
    doubtful: [Option<(usize, String)>; 2],
    proven: [bool; 2],
}

impl DecimalMarks {
    pub fn note(&mut self, cell: &str, line: usize) {
        for (k, mark) in ['.', ','].into_iter().enumerate() {
            let Some((whole, fraction)) = cell.trim_start_matches(['-', '+']).split_once(mark)
            else {
                continue;
            };
            if whole.len() == 1 && whole != "0" && fraction.len() == 3 {
                self.doubtful[k].get_or_insert_with(|| (line, cell.to_owned()));
            } else {
                self.proven[k] = true;
            }
        }
    }

    pub fn check(self) -> Result<()> {
        for (doubtful, proven) in self.doubtful.into_iter().zip(self.proven) {
            if let (Some((line, cell)), false) = (doubtful, proven) {
                bail!(
                    "line {line}: {cell} may be a decimal or hold a thousands separator; save the file without such separators"
                );
            }
        }
        Ok(())
    }
}
