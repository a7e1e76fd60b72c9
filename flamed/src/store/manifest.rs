//! What a shard must hold, kept outside its database.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use super::value::{checked, with_checksum};
use crate::time::Span;

const FILE: &str = "manifest";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub windows: u64,
    /// The hull of the windows, if there are any.
    pub span: Option<Span>,
    /// Whether a window starts before the end of an earlier one.
    pub steps_back: bool,
}

impl Manifest {
    pub fn add(&mut self, window: Span) {
        let added = Self {
            windows: 1,
            span: Some(window),
            steps_back: false,
        };
        *self = [*self, added].into_iter().sum();
    }

    /// The manifest of the shard in `folder`, or `None` if it is unreadable.
    pub fn read(folder: &Path) -> Option<Self> {
        Self::decode(checked(&fs::read(folder.join(FILE)).ok()?)?)
    }

    /// Writes in place: within one sector that is atomic, and it needs no free space.
    pub fn write(self, folder: &Path) -> io::Result<()> {
        let Span { start, end } = self.span.unwrap_or(Span { start: 0, end: 0 });
        let fields = [
            self.windows.to_be_bytes(),
            start.to_be_bytes(),
            end.to_be_bytes(),
            u64::from(self.steps_back).to_be_bytes(),
        ];
        let bytes = with_checksum(fields.as_flattened());
        let mut options = File::options();
        let mut file = options.write(true).create(true).open(folder.join(FILE))?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_data()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let &[windows, start, end, ref rest @ ..] = bytes.as_chunks().0 else {
            return None;
        };
        let windows = u64::from_be_bytes(windows);
        let span = (windows > 0).then_some(Span {
            start: i64::from_be_bytes(start),
            end: i64::from_be_bytes(end),
        });
        let steps_back = windows > 0 && rest.first() != Some(&[0; 8]);
        Some(Self {
            windows,
            span,
            steps_back,
        })
    }
}

/// Of windows that were written in this order.
impl std::iter::Sum for Manifest {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        parts.fold(Self::default(), |sum, part| {
            let both = sum.span.zip(part.span);
            let overlap = both.is_some_and(|(earlier, later)| later.start < earlier.end);
            Self {
                windows: sum.windows + part.windows,
                span: sum.span.into_iter().chain(part.span).reduce(Span::hull),
                steps_back: sum.steps_back || part.steps_back || overlap,
            }
        })
    }
}
