//! What a shard must hold, kept outside its database.

use std::{fs, io, path::Path};

use super::value::{checked, write_in_place};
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

    pub fn write(self, folder: &Path) -> io::Result<()> {
        let Span { start, end } = self.span.unwrap_or(Span { start: 0, end: 0 });
        let fields = [
            self.windows.to_be_bytes(),
            start.to_be_bytes(),
            end.to_be_bytes(),
            u64::from(self.steps_back).to_be_bytes(),
        ];
        write_in_place(&folder.join(FILE), fields.as_flattened())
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
