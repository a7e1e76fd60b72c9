//! Finding the frame behind each name in a line.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::read::classify;
use crate::{Frame, FrameId, Profile};

/// Most functions have one callee that matters, so the next name is first compared with the one
/// that followed last time. That spares both the search for its end and its hash.
#[derive(Default)]
pub(super) struct Frames {
    /// In order of appearance, which puts a callee beside its caller.
    texts: String,
    entries: Vec<Entry>,
    by_text: HashTable<usize>,
    hasher: RandomState,
}

struct Entry {
    text: Range<usize>,
    frame: FrameId,
    last_callee: usize,
}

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
        let guess = caller.map(|caller| self.entries[caller.entry].last_callee);
        let entry = guess.filter(|&guess| {
            let text = &self.texts.as_bytes()[self.entries[guess].text.clone()];
            let next = names.as_bytes().get(text.len());
            next.is_none_or(|&next| next == b';') && names.as_bytes().starts_with(text)
        });
        let entry = entry.unwrap_or_else(|| {
            let end = memchr::memchr(b';', names.as_bytes()).unwrap_or(names.len());
            let entry = self.look_up(&names[..end], profile);
            caller.inspect(|caller| self.entries[caller.entry].last_callee = entry);
            entry
        });
        let Entry { text, frame, .. } = &self.entries[entry];
        Found {
            entry,
            frame: *frame,
            length: text.len(),
        }
    }

    fn look_up(&mut self, text: &str, profile: &mut Profile) -> usize {
        let hash = self.hasher.hash_one(text.as_bytes());
        let text_of = |&entry: &usize| &self.texts.as_bytes()[self.entries[entry].text.clone()];
        if let Some(&known) = self
            .by_text
            .find(hash, |entry| text_of(entry) == text.as_bytes())
        {
            return known;
        }
        let entry = self.entries.len();
        (self.by_text).insert_unique(hash, entry, |entry| self.hasher.hash_one(text_of(entry)));
        let (name, kind, inlined) = classify(text);
        let frame = Frame {
            inlined,
            ..Frame::new(profile.intern_name(name), kind)
        };
        self.entries.push(Entry {
            text: self.texts.len()..self.texts.len() + text.len(),
            frame: profile.intern_frame(frame),
            last_callee: entry,
        });
        self.texts.push_str(text);
        entry
    }
}
