//! What the frames that were named lately stand for.

use std::sync::Arc;

use flame_runtimes::{Frame, Meaning, Site};
use foldhash::{HashMap, HashSet};

use crate::sample::RuntimeFunction;

/// For each of two generations. What is still in use moves to the newer.
const MAX_BYTES: usize = 3 << 20;
const ENTRY_BYTES: usize = 96;

/// The key of a process, a frame without its place in the stack, and whether it was walked late. What
/// a newer sample has run says nothing of an older one.
type Key = (u64, Frame, bool);
/// Innermost first. `None` keeps the native frame.
pub(crate) type Functions = Option<Arc<[RuntimeFunction]>>;

#[derive(Default)]
pub(super) struct Meanings {
    current: HashMap<Key, Functions>,
    previous: HashMap<Key, Functions>,
    texts: HashSet<Arc<str>>,
    bytes: usize,
}

impl Meanings {
    pub fn get(&mut self, process: u64, site: &Site) -> Option<Functions> {
        let key = key(process, site);
        if let Some(known) = self.current.get(&key) {
            return Some(known.clone());
        }
        let known = self.previous.remove(&key)?;
        Some(self.keep(key, known))
    }

    pub fn insert(&mut self, process: u64, site: &Site, module: &'static str, meaning: Meaning) {
        let functions = match meaning {
            Meaning::Native => None,
            Meaning::Stub(name) => Some([RuntimeFunction::Stub(self.share(&name))].into()),
            Meaning::Calls(calls) => Some(Arc::from_iter(calls.iter().map(|it| {
                RuntimeFunction::Named {
                    name: self.share(&it.name),
                    file: self.share(&it.file),
                    line: it.line,
                    start_line: 0,
                    module,
                }
            }))),
        };
        self.keep(key(process, site), functions);
    }

    fn keep(&mut self, key: Key, functions: Functions) -> Functions {
        if self.bytes > MAX_BYTES {
            *self = Self {
                previous: std::mem::take(&mut self.current),
                ..Self::default()
            };
        }
        self.bytes += ENTRY_BYTES + functions.as_deref().map_or(0, size_of_val);
        self.current.insert(key, functions.clone());
        functions
    }

    fn share(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.texts.get(text) {
            return Arc::clone(known);
        }
        let text = Arc::from(text);
        self.bytes += ENTRY_BYTES / 2 + str::len(&text);
        self.texts.insert(Arc::clone(&text));
        text
    }
}

pub(super) fn key(process: u64, site: &Site) -> Key {
    let frame = Frame {
        stack_address: 0,
        ..site.frame
    };
    (process, frame, site.is_late)
}
