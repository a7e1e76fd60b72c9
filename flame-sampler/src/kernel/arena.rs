//! The memory that holds unwind tables. The kernel and user space walk with the same copy.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Cpus;
use super::segments::Segments;

/// Where a table is. Its serial number comes first, so that the kernel notices an eviction.
#[derive(Clone, Copy)]
pub(crate) struct TableSlot {
    pub position: u32,
    pub serial: u32,
    words: u32,
}

pub(crate) struct Arena {
    memory: Segments,
    /// `None` if only user space walks.
    cpus: Option<Arc<Cpus>>,
    /// Position to length, serial number included.
    taken: BTreeMap<usize, usize>,
    last_serial: u32,
}

impl Arena {
    /// `seed` makes serial numbers unlikely to turn up as words of a later table.
    pub(super) fn new(memory: Segments, cpus: Option<Arc<Cpus>>, seed: u32) -> Self {
        Self {
            memory,
            cpus,
            // Position 0 means "no table".
            taken: BTreeMap::from([(0, 1)]),
            last_serial: seed | 1,
        }
    }

    /// Whether `table` would fit once every other was evicted.
    pub fn can_ever_hold(&self, table: &[u32]) -> bool {
        table.len() + 2 <= self.memory.words.len()
    }

    /// Copies `table` into the first gap that holds it, if there is one.
    pub fn insert(&mut self, table: &[u32]) -> io::Result<Option<TableSlot>> {
        let length = table.len() + 1;
        let ends = self
            .taken
            .iter()
            .map(|(position, length)| position + length);
        let starts = self
            .taken
            .keys()
            .skip(1)
            .copied()
            .chain([self.memory.words.len()]);
        let Some((position, _)) = ends.zip(starts).find(|(end, next)| next - end >= length) else {
            return Ok(None);
        };
        self.memory.share_up_to(position + length)?;
        self.taken.insert(position, length);
        self.last_serial = self.last_serial.wrapping_add(2);

        // SAFETY: no mapping in the kernel refers to a gap with a serial number that is there.
        let slot = &mut unsafe { self.memory.words.as_mut_slice() }[position..][..length];
        slot[1..].copy_from_slice(table);
        slot[0] = self.last_serial;
        Ok(Some(TableSlot {
            position: position as u32,
            serial: self.last_serial,
            words: table.len() as u32,
        }))
    }

    pub fn evict(&mut self, slot: TableSlot) {
        let position = slot.position as usize;
        if let Some(serial) = self.memory.words.pointer(position) {
            // SAFETY: the pointer is valid, and the kernel reads the word whole.
            unsafe { serial.write_volatile(0) };
        }
        if let Some(cpus) = &self.cpus {
            cpus.wait_for_samples_in_flight();
        }
        self.taken.remove(&position);
    }

    pub fn table(&self, slot: TableSlot) -> &[u32] {
        // SAFETY: the kernel only reads tables.
        &(unsafe { self.memory.words.as_slice() })[slot.position as usize + 1..]
            [..slot.words as usize]
    }
}
