//! The functions that a runtime has announced, by address.

use std::collections::BTreeMap;
use std::ops::Range;

const MAX_SYMBOL_BYTES: usize = 1024;
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// JITs reuse their memory, so a later function removes any that it overlaps.
#[derive(Default)]
pub(super) struct CodeIndex {
    /// Start to end and symbol.
    functions: BTreeMap<u64, (u64, Box<str>)>,
    bytes: usize,
}

impl CodeIndex {
    pub fn insert(&mut self, start: u64, size: u64, symbol: &[u8]) {
        let Some(end) = start
            .checked_add(size)
            .filter(|_| size > 0 && !symbol.is_empty())
        else {
            return;
        };
        while let Some(overlapped) = self.last_overlapping(start..end) {
            self.remove(overlapped);
        }
        let symbol: Box<str> =
            String::from_utf8_lossy(&symbol[..symbol.len().min(MAX_SYMBOL_BYTES)]).into();
        self.bytes += ENTRY_OVERHEAD_BYTES + symbol.len();
        self.functions.insert(start, (end, symbol));
    }

    pub fn remove(&mut self, start: u64) -> Option<Box<str>> {
        let (_, symbol) = self.functions.remove(&start)?;
        self.bytes -= ENTRY_OVERHEAD_BYTES + symbol.len();
        Some(symbol)
    }

    /// The symbol that covers `address`, and the offset in it.
    pub fn get(&self, address: u64) -> Option<(&str, u64)> {
        let start = self.last_overlapping(address..address.checked_add(1)?)?;
        Some((&self.functions[&start].1, address - start))
    }

    pub fn size_in_bytes(&self) -> usize {
        self.bytes
    }

    fn last_overlapping(&self, addresses: Range<u64>) -> Option<u64> {
        let (start, (end, _)) = self.functions.range(..addresses.end).next_back()?;
        (*end > addresses.start).then_some(*start)
    }
}
