//! Showing at a terminal how much of a large input has been read.

use std::io::{self, Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Most files are read sooner, and need no progress.
const DELAY: Duration = Duration::from_millis(500);

pub struct Progress<R> {
    input: R,
    size: Option<u64>,
    position: u64,
    shown_from: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl<R> Progress<R> {
    pub fn new(input: R, size: Option<u64>, is_shown: bool) -> Self {
        Self {
            input,
            size,
            position: 0,
            shown_from: is_shown.then(|| Instant::now() + DELAY),
            bar: None,
        }
    }

    /// Clears the line, and returns how many bytes were read.
    pub fn finish(self) -> u64 {
        self.position
    }
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.position += length as u64;
        if length > 0 && self.shown_from.is_some_and(|from| Instant::now() >= from) {
            let bar = self.bar.get_or_insert_with(|| bar(self.size));
            bar.set_position(self.position);
        }
        Ok(length)
    }
}

impl<R: Seek> Seek for Progress<R> {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.position = self.input.seek(place)?;
        Ok(self.position)
    }
}

fn bar(size: Option<u64>) -> ProgressBar {
    let (bar, template) = match size {
        Some(size) => (
            ProgressBar::new(size),
            "reading {bar:30} {bytes} of {total_bytes}",
        ),
        None => (ProgressBar::no_length(), "reading {bytes}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
