//! The command line: whatever goes wrong ends in one line on stderr and a non-zero exit.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// An example's own work: it gets its flags, and a place to print.
pub type Run<F> = fn(F, &mut dyn Write) -> Result<()>;

/// Reads the flags and runs the example.
pub fn main<F: Parser>(run: Run<F>) -> ExitCode {
    let (stdout, stderr) = (&mut io::stdout(), &mut io::stderr());
    execute(run, std::env::args_os().collect(), stdout, stderr).into()
}

/// Gives the exit status: 2 for a bad flag and 1 for any other failure.
pub(crate) fn execute<F: Parser>(
    run: Run<F>,
    args: Vec<OsString>,
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> u8 {
    // Without this, `--time -1` is reported as an unknown flag `-1`.
    let command = F::command().mut_args(|arg| {
        let takes_value = arg.get_action().takes_values();
        arg.allow_negative_numbers(takes_value)
    });
    let parsed = command.try_get_matches_from(args);
    let outcome = match parsed.and_then(|matches| F::from_arg_matches(&matches)) {
        Ok(flags) => run(flags, stdout),
        Err(help) if !help.use_stderr() => write!(stdout, "{help}").map_err(Into::into),
        Err(error) => {
            let message = error.to_string();
            complain(stderr, message.split("\n\n").next().unwrap_or(&message));
            return 2;
        }
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            complain(stderr, &format!("error: {error:#}"));
            1
        }
    }
}

fn complain(stderr: &mut dyn Write, message: &str) {
    let words: Vec<_> = message.split_whitespace().collect();
    // If stderr is closed too, the exit status is all that is left.
    let _ = writeln!(stderr, "{}", words.join(" "));
}

/// Parses a flag's value as a time from 0.01 s to `longest`.
pub fn seconds(longest: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| match text.parse() {
        Ok(time) if (0.01..=longest).contains(&time) => Ok(time),
        _ => Err(format!("give a time from 0.01 to {longest} seconds")),
    }
}

/// Parses a flag's value as a whole number from `least` to `most`.
pub fn whole_number(least: usize, most: usize) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| match text.parse() {
        Ok(number) if (least..=most).contains(&number) => Ok(number),
        _ => Err(format!("give a whole number from {least} to {most}")),
    }
}
