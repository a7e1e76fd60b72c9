//! The functions of runtimes, which the kernel sends once and then refers to by id.

use std::mem::offset_of;

use bytemuck::Zeroable;
use flame_ebpf::{FUNCTION_EPOCH_BITS, FunctionRecord};
use flame_runtimes::{Function, reader};
use foldhash::HashMap;

/// Bounds the memory that a program which keeps making functions can take.
const MAX_BYTES: usize = 16 << 20;
/// What a function takes besides its names and lines.
const OVERHEAD_BYTES: usize = 128;

/// The kernel sends a function again in each epoch, so older ones can be forgotten.
#[derive(Default)]
pub(super) struct Functions {
    epoch: u64,
    current_bytes: usize,
    current: HashMap<u64, Function>,
    previous: HashMap<u64, Function>,
}

impl Functions {
    /// `bytes` are the start of a [`FunctionRecord`].
    pub fn insert(&mut self, bytes: &[u8]) -> Option<()> {
        let (head, lines) = bytes.split_at_checked(offset_of!(FunctionRecord, lines))?;
        let mut record = FunctionRecord::zeroed();
        bytemuck::bytes_of_mut(&mut record)[..head.len()].copy_from_slice(head);
        let epoch = record.time >> FUNCTION_EPOCH_BITS;
        if epoch > self.epoch || self.current_bytes > MAX_BYTES {
            (self.epoch, self.current_bytes) = (self.epoch.max(epoch), 0);
            self.previous = std::mem::take(&mut self.current);
        }
        let [name, file, _] = record.lengths.map(|it| it as usize);
        let parts = [record.name.get(..name)?, record.file.get(..file)?, lines];
        let function = reader(record.runtime)?.function(parts, record.facts)?;
        let table = function.lines.as_deref().map_or(0, size_of_val);
        self.current_bytes += OVERHEAD_BYTES + function.name.len() + file + table;
        self.current.insert(record.id, function);
        Some(())
    }

    pub fn get(&self, id: u64) -> Option<&Function> {
        self.current.get(&id).or_else(|| self.previous.get(&id))
    }
}
