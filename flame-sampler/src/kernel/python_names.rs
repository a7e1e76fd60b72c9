//! The names of Python functions, which the kernel sends once and then refers to by fingerprint.

use std::sync::Arc;

use flame_ebpf::{PYTHON_NAME_EPOCH_BITS, PythonName, PythonText};
use foldhash::HashMap;

/// Bounds the memory that a program which keeps making functions can take.
const MAX_NAMES: usize = 100_000;

/// The kernel sends a name again in each epoch, so older ones can be forgotten.
#[derive(Default)]
pub(super) struct PythonNames {
    epoch: u64,
    current: HashMap<u64, Arc<str>>,
    previous: HashMap<u64, Arc<str>>,
}

impl PythonNames {
    pub fn insert(&mut self, record: &PythonName) {
        let epoch = record.time >> PYTHON_NAME_EPOCH_BITS;
        if epoch > self.epoch || self.current.len() >= MAX_NAMES {
            self.epoch = self.epoch.max(epoch);
            self.previous = std::mem::take(&mut self.current);
        }
        if let (Some(function), Some(path)) = (decode(&record.function), decode(&record.file)) {
            let file = path.rsplit('/').next().unwrap_or_default();
            self.current
                .insert(record.fingerprint, format!("{function} ({file})").into());
        }
    }

    pub fn get(&self, fingerprint: u64) -> Option<Arc<str>> {
        self.current
            .get(&fingerprint)
            .or_else(|| self.previous.get(&fingerprint))
            .cloned()
    }
}

/// Python stores each character of a string in the 1, 2 or 4 bytes that its widest one needs.
fn decode(text: &PythonText) -> Option<String> {
    let width = Some(text.character_bytes as usize).filter(|width| matches!(width, 1 | 2 | 4))?;
    let bytes = text
        .bytes
        .get(..text.length as usize)
        .filter(|bytes| !bytes.is_empty())?;
    let characters = bytes.chunks_exact(width).map(|character| {
        let code = character
            .iter()
            .rev()
            .fold(0, |code, byte| code << 8 | u32::from(*byte));
        char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
    });
    Some(characters.collect())
}
