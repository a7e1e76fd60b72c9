//! Sharing reads of a process among the late walks of its samples, which have most frames in common.

use std::cell::RefCell;
use std::fs::File;
use std::sync::Arc;

use flame_runtimes::LiveMemory;
use flame_unwind::walk::Memory;
use foldhash::HashMap;

use crate::kernel::monotonic_nanoseconds;

const MAX_WORDS: usize = 1 << 14;

/// An open `/proc/PID/mem`, and what has been read of it since some time.
pub(super) struct RecentReads {
    memory: Arc<File>,
    since: u64,
    words: RefCell<HashMap<u64, u64>>,
}

impl RecentReads {
    /// For a sample taken at `time`. `last` serves if all of it was read from that process after then.
    pub fn of(memory: Arc<File>, time: u64, last: Option<Self>) -> Self {
        let serves = |it: &Self| {
            Arc::ptr_eq(&it.memory, &memory)
                && time < it.since
                && it.words.borrow().len() < MAX_WORDS
        };
        last.filter(serves).unwrap_or_else(|| Self {
            memory,
            since: monotonic_nanoseconds(),
            words: RefCell::default(),
        })
    }
}

impl Memory for RecentReads {
    fn read(&self, address: u64) -> Option<u64> {
        self.read_words(address).map(|[word]| word)
    }

    fn read_words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
        let mut known = self.words.borrow_mut();
        let addresses: [u64; N] = std::array::from_fn(|it| address.wrapping_add(8 * it as u64));
        if !addresses.iter().all(|it| known.contains_key(it)) {
            let words: [u64; N] = LiveMemory(&self.memory).read_words(address)?;
            known.extend(addresses.into_iter().zip(words));
        }
        Some(addresses.map(|it| known[&it]))
    }
}
