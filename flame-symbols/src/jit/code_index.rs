//! The functions that a runtime has announced, by address.

use std::collections::BTreeMap;
use std::ops::Range;

use flame_unwind::walk::CodeAddress;

use super::symbol::readable;

const MAX_SYMBOL_BYTES: usize = 1024;
/// In the half-full nodes that ascending addresses leave.
const BYTES_PER_FUNCTION: usize = 40;
const LENGTH_BYTES: usize = size_of::<u16>();

/// JITs reuse their memory, so a later function removes any that it overlaps.
#[derive(Default)]
pub struct CodeIndex {
    /// By start.
    functions: BTreeMap<u64, Function>,
    /// Oldest first, each after its length. A box for each would nearly double the memory.
    symbols: Vec<u8>,
    /// The bytes of `symbols` whose functions were removed.
    unused_bytes: usize,
}

#[derive(Clone, Copy)]
struct Function {
    size: u32,
    symbol_at: u32,
}

impl Function {
    /// Its part of `symbols`, with the length.
    fn record(self, symbols: &[u8]) -> Range<usize> {
        let at = self.symbol_at as usize;
        at..at + LENGTH_BYTES + usize::from(u16::from_ne_bytes([symbols[at], symbols[at + 1]]))
    }
}

impl CodeIndex {
    pub(super) fn insert(&mut self, start: u64, size: u64, symbol: &[u8]) {
        let size = u32::try_from(size).unwrap_or(u32::MAX);
        let Some(end) = start
            .checked_add(size.into())
            .filter(|_| size > 0 && !symbol.is_empty())
        else {
            return;
        };
        while let Some((overlapped, _)) = self.last_overlapping(start..end) {
            self.remove(overlapped);
        }
        if self.unused_bytes > self.size_in_bytes() / 2 {
            self.compact();
        }
        let symbol = String::from_utf8_lossy(&symbol[..symbol.len().min(MAX_SYMBOL_BYTES)]);
        let symbol_at = self.symbols.len() as u32;
        self.symbols.extend((symbol.len() as u16).to_ne_bytes());
        self.symbols.extend_from_slice(symbol.as_bytes());
        self.functions.insert(start, Function { size, symbol_at });
    }

    /// Returns the symbol of the function that began at `start`.
    pub(super) fn remove(&mut self, start: u64) -> Option<&[u8]> {
        let record = self.functions.remove(&start)?.record(&self.symbols);
        self.unused_bytes += record.len();
        Some(&self.symbols[record][LENGTH_BYTES..])
    }

    /// The symbol that covers `address`, and the offset in it.
    pub(super) fn get(&self, address: u64) -> Option<(&str, u64)> {
        let (start, function) = self.last_overlapping(address..address.checked_add(1)?)?;
        let symbol = &self.symbols[function.record(&self.symbols)][LENGTH_BYTES..];
        Some((str::from_utf8(symbol).ok()?, address - start))
    }

    /// The function at `address` under the name that all its tiers share, and the offset in it.
    pub fn name_at(&self, address: CodeAddress) -> Option<(String, u32)> {
        let (symbol, offset) = self.get(address.0)?;
        Some((readable(symbol), offset as u32))
    }

    /// About how much memory it holds.
    pub fn size_in_bytes(&self) -> usize {
        self.symbols.len() + self.functions.len() * BYTES_PER_FUNCTION
    }

    /// Frees the oldest quarter, since the newest code is the likeliest to run. Returns whether
    /// that held any function which was still there.
    pub fn forget_oldest(&mut self) -> bool {
        let (before, kept_from) = (self.functions.len(), self.symbols.len().div_ceil(4));
        (self.functions).retain(|_, it| it.symbol_at as usize >= kept_from);
        self.compact();
        self.functions.len() < before
    }

    fn compact(&mut self) {
        let mut functions = Vec::from_iter(self.functions.values_mut());
        functions.sort_unstable_by_key(|function| function.symbol_at);
        let mut end = 0;
        for function in functions {
            let record = function.record(&self.symbols);
            self.symbols.copy_within(record.clone(), end);
            function.symbol_at = end as u32;
            end += record.len();
        }
        self.symbols.truncate(end);
        self.symbols.shrink_to_fit();
        self.unused_bytes = 0;
    }

    fn last_overlapping(&self, addresses: Range<u64>) -> Option<(u64, Function)> {
        let (&start, &function) = self.functions.range(..addresses.end).next_back()?;
        (start + u64::from(function.size) > addresses.start).then_some((start, function))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_is_replaced_again_and_again_takes_no_more_memory() {
        let mut index = CodeIndex::default();
        index.insert(0x900, 1, b"stays");
        for round in 0..1000 {
            index.insert(0x100 + round % 3, 1, format!("f{round}").as_bytes());
        }

        let found = [0x100, 0x101, 0x102, 0x900].map(|address| index.get(address).unwrap().0);
        assert_eq!(found, ["f999", "f997", "f998", "stays"]);
        assert!(index.size_in_bytes() < 400);
    }

    #[test]
    fn the_oldest_are_forgotten_whatever_their_addresses() {
        let mut index = CodeIndex::default();
        for (start, symbol) in [(3, b"a"), (1, b"b"), (4, b"c"), (2, b"d")] {
            index.insert(start, 1, symbol);
        }

        assert!(index.forget_oldest());

        let found = [1, 2, 3, 4].map(|address| Some(index.get(address)?.0));
        assert_eq!(found, [Some("b"), Some("d"), None, Some("c")]);
    }
}
