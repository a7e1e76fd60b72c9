//! The tables in which a running JVM describes its own structures.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};

use crate::process::LiveMemory;

const MAX_ROWS: usize = 4096;
const MAX_ROW_BYTES: u64 = 128;
const MAX_NAME_BYTES: usize = 128;

/// What stripping leaves of the tables: where each starts, the size of a row, and its columns.
pub(super) const SYMBOLS: [&str; 11] = [
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
];

/// The addresses of the [`SYMBOLS`] in the file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Symbols(pub [u64; SYMBOLS.len()]);

pub(super) struct Tables {
    /// By `Type::field`: its offset, or the address of a static one.
    fields: HashMap<String, u64>,
    sizes: HashMap<String, u64>,
}

impl Tables {
    /// `None` until the library's constructors have filled them in.
    pub fn read(symbols: &Symbols, base: u64, memory: LiveMemory<'_>) -> Option<Self> {
        let values = symbols.0.map(|it| memory.field(base, it).unwrap_or(0));
        let [
            fields,
            field_bytes,
            owner,
            name,
            is_static,
            offset,
            address,
            types,
            type_bytes,
            type_name,
            size,
        ] = values;
        // These are the last to be set.
        (size != 0 && address != 0).then_some(())?;
        let mut texts = HashMap::new();
        let mut text = |address| {
            let read = || memory.c_string(address, MAX_NAME_BYTES);
            texts.entry(address).or_insert_with(read).clone()
        };
        let fields = rows(memory, fields, field_bytes)?;
        let fields = fields.chunks_exact(field_bytes as usize).map_while(|row| {
            let key = format!("{}::{}", text(word(row, owner)?)?, text(word(row, name)?)?);
            let column = if word(row, is_static)? as u32 == 0 {
                offset
            } else {
                address
            };
            Some((key, word(row, column)?))
        });
        let fields = fields.collect();
        let types = rows(memory, types, type_bytes)?;
        let sizes = (types.chunks_exact(type_bytes as usize))
            .map_while(|row| Some((text(word(row, type_name)?)?, word(row, size)?)));
        Some(Self {
            fields,
            sizes: sizes.collect(),
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// Of the first of these that the JVM has.
    pub fn offset(&self, names: &[&str]) -> Option<u16> {
        self.address(names)?.try_into().ok()
    }

    /// The same for a static field.
    pub fn address(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|it| self.fields.get(*it).copied())
    }

    pub fn size(&self, name: &str) -> Option<u16> {
        (*self.sizes.get(name)?).try_into().ok()
    }
}

fn rows(memory: LiveMemory<'_>, start: u64, row_bytes: u64) -> Option<Vec<u8>> {
    (1..=MAX_ROW_BYTES).contains(&row_bytes).then_some(())?;
    memory.bytes_up_to(start, MAX_ROWS * row_bytes as usize)
}

fn word(row: &[u8], column: u64) -> Option<u64> {
    let bytes = row.get(usize::try_from(column).ok()?..)?.first_chunk()?;
    Some(u64::from_le_bytes(*bytes))
}
