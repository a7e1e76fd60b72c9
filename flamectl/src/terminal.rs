//! Standard output and standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use flame_profile::printable;

/// One line on standard error, with control characters escaped.
pub fn note(message: impl Display) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// Writes a result to standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    stream(io::stdout().lock(), write).context("cannot write to standard output")
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(|output| {
        serde_json::to_writer_pretty(&mut *output, value)?;
        writeln!(output)
    })
}

/// Writes through a buffer. A reader that has seen enough, such as `head`, is no error.
pub fn stream(
    output: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, output);
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// `part` of `whole` in percent, or 0 where there is no whole.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        100.0 * part / whole
    } else {
        0.0
    }
}
