//! Finding the frame behind each name in a line.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::model::WAITING_FRAME;
use crate::view::{INLINED_SUFFIX, JIT_SUFFIX, KERNEL_SUFFIX};
use crate::{Frame, FrameId, FrameKind, Profile, SHORTENED, TRUNCATED};

/// The fields before an entry's text.
const LENGTH: usize = 0;
const FRAME: usize = 1;
const LAST_CALLEE: usize = 2;
const HEADER_BYTES: usize = 3 * size_of::<usize>();

/// Most functions have one callee that matters, so the next name is first compared with the one
/// that followed last time. That spares both the search for its end and its hash.
#[derive(Default)]
pub(super) struct Frames {
    entries: Entries,
    by_text: HashTable<usize>,
    hasher: RandomState,
}

/// Each entry's fields and text in one piece, and a callee beside its caller: with lines in no
/// order, the time goes to cache misses. An entry is known by where it starts.
#[derive(Default)]
struct Entries(Vec<u8>);

/// A name in a line.
#[derive(Clone, Copy)]
pub(super) struct Found {
    entry: usize,
    pub frame: FrameId,
    pub length: usize,
}

impl Frames {
    /// The first frame of `names`, which must not start with `;`.
    #[inline]
    pub fn first(&mut self, names: &str, caller: Option<Found>, profile: &mut Profile) -> Found {
        let guess = caller.map(|caller| self.entries.field(caller.entry, LAST_CALLEE));
        let entry = guess.filter(|&guess| {
            let text = self.entries.text(guess);
            let next = names.as_bytes().get(text.len());
            next.is_none_or(|&next| next == b';') && names.as_bytes().starts_with(text)
        });
        let entry = entry.unwrap_or_else(|| {
            let end = memchr::memchr(b';', names.as_bytes()).unwrap_or(names.len());
            let entry = self.look_up(&names[..end], profile);
            caller.inspect(|caller| self.entries.set(caller.entry, LAST_CALLEE, entry));
            entry
        });
        Found {
            entry,
            frame: FrameId::new(self.entries.field(entry, FRAME)),
            length: self.entries.field(entry, LENGTH),
        }
    }

    fn look_up(&mut self, text: &str, profile: &mut Profile) -> usize {
        let hash = self.hasher.hash_one(text.as_bytes());
        let is_same = |&entry: &usize| self.entries.text(entry) == text.as_bytes();
        if let Some(&known) = self.by_text.find(hash, is_same) {
            return known;
        }
        let (name, kind, inlined) = classify(text);
        let frame = Frame {
            inlined,
            ..Frame::new(profile.intern_name(name), kind)
        };
        let entry = self.entries.push(text, profile.intern_frame(frame));
        let rehash = |&entry: &usize| self.hasher.hash_one(self.entries.text(entry));
        self.by_text.insert_unique(hash, entry, rehash);
        entry
    }
}

impl Entries {
    fn push(&mut self, text: &str, frame: FrameId) -> usize {
        let entry = self.0.len();
        self.0.extend(
            [text.len(), frame.index(), entry]
                .map(usize::to_ne_bytes)
                .as_flattened(),
        );
        self.0.extend(text.as_bytes());
        entry
    }

    #[inline]
    fn field(&self, entry: usize, field: usize) -> usize {
        usize::from_ne_bytes(self.0[entry..].as_chunks().0[field])
    }

    fn set(&mut self, entry: usize, field: usize, value: usize) {
        self.0[entry..].as_chunks_mut().0[field] = value.to_ne_bytes();
    }

    #[inline]
    fn text(&self, entry: usize) -> &[u8] {
        &self.0[entry + HEADER_BYTES..][..self.field(entry, LENGTH)]
    }
}

/// A frame's name without its suffix, its kind, and whether it was inlined.
pub(super) fn classify(text: &str) -> (&str, FrameKind, bool) {
    if let Some(name) = text.strip_suffix(KERNEL_SUFFIX) {
        (name, FrameKind::Kernel, false)
    } else if let Some(name) = text.strip_suffix(JIT_SUFFIX) {
        (name, FrameKind::Jit, false)
    } else if let Some(name) = text.strip_suffix(INLINED_SUFFIX) {
        (name, FrameKind::Native, true)
    } else if [TRUNCATED, SHORTENED, WAITING_FRAME].contains(&text) {
        (text, FrameKind::Marker, false)
    } else if names_python_file(text) {
        (text, FrameKind::Interpreted, false)
    } else {
        (text, FrameKind::Native, false)
    }
}

/// Whether `text` ends in `(file.py)` or `(file.py:12)`.
fn names_python_file(text: &str) -> bool {
    text.strip_suffix(')').is_some_and(|rest| {
        let rest = rest.trim_end_matches(|character: char| character.is_ascii_digit());
        rest.ends_with(".py") || rest.ends_with(".py:")
    })
}
