//! The folder that an example writes to.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sundials_ida::Trajectory;

use crate::{Figure, animation, draw};

/// The flags of every example that writes files.
#[derive(clap::Args)]
pub struct OutputFlags {
    /// The folder for the results
    #[arg(long, value_name = "DIR", default_value_os_t = default_folder())]
    out: PathBuf,
    /// Write only the tables
    #[arg(long)]
    no_pictures: bool,
}

/// `out/NAME`, after the running program.
fn default_folder() -> PathBuf {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    Path::new("out").join(program.file_stem().unwrap_or_default())
}

impl OutputFlags {
    /// Makes the folder and tries it out, so that a bad one shows before the long work.
    pub fn open(self) -> Result<Output> {
        fs::create_dir_all(&self.out)
            .and_then(|()| tempfile::tempfile_in(&self.out))
            // The kind alone, as the whole error would name the temporary file.
            .map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => io::Error::from(ErrorKind::NotADirectory),
                kind => io::Error::from(kind),
            })
            .with_context(|| format!("cannot write to the folder {:?} (--out)", self.out))?;
        Ok(Output {
            flags: self,
            written: Vec::new(),
        })
    }
}

/// A folder that is known to be writable.
pub struct Output {
    flags: OutputFlags,
    written: Vec<String>,
}

impl Output {
    /// Writes a CSV file. Numbers keep all their digits.
    pub fn table(
        &mut self,
        name: &str,
        header: impl IntoIterator<Item: AsRef<[u8]>>,
        rows: impl IntoIterator<Item = Vec<f64>>,
    ) -> Result<()> {
        self.write(name, |path| {
            let mut file = csv::Writer::from_path(path)?;
            file.write_record(header)?;
            rows.into_iter().try_for_each(|row| file.serialize(row))?;
            Ok(file.flush()?)
        })
    }

    /// Writes a CSV file of the time and the variables, which must have names.
    pub fn trajectory(&mut self, name: &str, states: &Trajectory) -> Result<()> {
        let names = states.names().context("the variables have no names")?;
        let header = ["t"].into_iter().chain(names.iter().map(String::as_str));
        let rows = states.t.iter().zip(states.y.rows());
        let rows = rows.map(|(t, y)| [t].into_iter().chain(y).copied().collect());
        self.table(name, header, rows)
    }

    /// Writes a PNG file, unless `--no-pictures` is given.
    pub fn picture(&mut self, name: &str, figure: &Figure) -> Result<()> {
        if self.flags.no_pictures {
            return Ok(());
        }
        self.write(name, |path| draw::save_png(figure, path))
    }

    /// Writes a looping GIF of `frame(0)` to `frame(count - 1)`, each shown for `delay` hundredths
    /// of a second, unless `--no-pictures` is given. Give the plots fixed ranges.
    pub fn animation(
        &mut self,
        name: &str,
        count: usize,
        delay: u16,
        frame: &(dyn Fn(usize) -> Figure + Sync),
    ) -> Result<()> {
        if self.flags.no_pictures {
            return Ok(());
        }
        self.write(name, |path| animation::save_gif(path, count, delay, frame))
    }

    /// Prints where the files are.
    pub fn finish(self, stdout: &mut dyn Write) -> Result<()> {
        let (folder, files) = (self.flags.out.display(), self.written.join(", "));
        Ok(writeln!(stdout, "\nWritten to {folder}:\n  {files}")?)
    }

    /// Writes a file of any other kind.
    pub fn write(&mut self, name: &str, save: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let path = self.flags.out.join(name);
        save(&path).with_context(|| format!("cannot write {path:?}"))?;
        self.written.push(name.to_owned());
        Ok(())
    }
}
