//! Objects in the heap of a running V8. Any of them may have been moved or freed.

use std::cell::RefCell;
use std::collections::btree_map::{BTreeMap, Entry};

use bytemuck::Pod;
use flame_unwind::walk::Memory;

use super::layout::{ARRAY_LENGTH, Offsets, is_object};
use super::versions::Version;
use crate::process::LiveMemory;

const MAP_INSTANCE_TYPE: u32 = 12;
const ARRAY_DATA: u32 = 16;
const MAX_TABLE_BYTES: u32 = 4 << 20;
/// Set in a pointer that does not keep its object alive.
const WEAK: u64 = 2;

const STRING_LENGTH: u32 = 12;
/// The characters, the first half, the parent or the actual string.
const STRING_DATA: u32 = 16;
/// The second half, the offset in the parent, or the address of external characters.
const STRING_MORE: u32 = 24;
const MAX_STRING_PIECES: usize = 256;

// The instance type of a string.
const FIRST_NONSTRING: u16 = 128;
const ONE_BYTE: u16 = 8;
const UNCACHED: u16 = 16;
const REPRESENTATION: u16 = 7;
const SEQUENTIAL: u16 = 0;
const CONS: u16 = 1;
const EXTERNAL: u16 = 2;
const SLICED: u16 = 3;
const THIN: u16 = 5;

/// What has been read for one frame, by address. Most fields lie next to one that is read anyway.
pub type Blocks = RefCell<BTreeMap<u64, [u8; BLOCK_BYTES]>>;
const BLOCK_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub struct Heap<'a> {
    pub memory: LiveMemory<'a>,
    pub blocks: &'a Blocks,
    /// What is added to the addresses of V8's file.
    pub base: u64,
    pub offsets: &'a Offsets,
    pub version: &'static Version,
}

impl Heap<'_> {
    /// One of at most a word, which is aligned.
    pub fn field<T: Pod>(self, object: u64, offset: u32) -> Option<T> {
        let address = is_object(object).then(|| object - 1 + u64::from(offset))?;
        let start = address - address % BLOCK_BYTES as u64;
        let mut blocks = self.blocks.borrow_mut();
        let block = match blocks.entry(start) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => room.insert(self.memory.field(start, 0_u8)?),
        };
        let bytes = block[(address - start) as usize..].get(..size_of::<T>())?;
        Some(bytemuck::pod_read_unaligned(bytes))
    }

    /// A small integer that is not negative.
    pub fn count(self, object: u64, offset: u32) -> Option<u32> {
        let [tag, number]: [i32; 2] = self.field(object, offset)?;
        number.try_into().ok().filter(|_| tag == 0)
    }

    pub fn type_of(self, object: u64) -> Option<u16> {
        let mut map: u64 = self.field(object, 0)?;
        // A collection leaves the new address in place of the map, and the other fields as they were.
        if !is_object(map) {
            map = self.memory.read(map)?;
        }
        self.field(map, MAP_INSTANCE_TYPE)
    }

    /// The object, if it has that type.
    pub fn checked(self, object: u64, instance_type: u16) -> Option<u64> {
        (self.type_of(object)? == instance_type).then_some(object)
    }

    fn element_offset(self, array: u64, index: u32) -> Option<u32> {
        let offset = index.checked_mul(8)?.checked_add(ARRAY_DATA)?;
        (index < self.count(array, ARRAY_LENGTH)?).then_some(offset)
    }

    pub fn object_at(self, array: u64, index: u32) -> Option<u64> {
        let pointer: u64 = self.field(array, self.element_offset(array, index)?)?;
        Some(pointer & !WEAK)
    }

    pub fn count_at(self, array: u64, index: u32) -> Option<u32> {
        self.count(array, self.element_offset(array, index)?)
    }

    /// The contents of an array of bytes.
    pub fn bytes(self, array: u64) -> Option<Vec<u8>> {
        self.bytes_from(array, ARRAY_DATA)
    }

    /// The same where they start at another offset.
    pub fn bytes_from(self, array: u64, data: u32) -> Option<Vec<u8>> {
        let length = self.count(array, ARRAY_LENGTH)?;
        let length = Some(length).filter(|it| *it <= MAX_TABLE_BYTES)?;
        (self.memory).bytes(array - 1 + u64::from(data), length as usize)
    }

    pub fn is_string(self, object: u64) -> bool {
        self.type_of(object).is_some_and(|it| it < FIRST_NONSTRING)
    }

    pub fn string_length(self, string: u64) -> Option<u32> {
        (self.is_string(string)).then(|| self.field(string, STRING_LENGTH))?
    }

    /// The first UTF-16 units of a string.
    pub fn units(self, string: u64, most: u32) -> Option<Vec<u16>> {
        let mut units = Vec::new();
        let mut pieces = vec![(string, 0, self.string_length(string)?.min(most))];
        for _ in 0..MAX_STRING_PIECES {
            let Some((string, start, length)) = pieces.pop() else {
                return Some(units);
            };
            let end = u32::checked_add(start, length)?;
            (end <= self.string_length(string)?).then_some(())?;
            let kind = self.type_of(string)?;
            let inner = || self.field::<u64>(string, STRING_DATA);
            let data = match kind & REPRESENTATION {
                _ if length == 0 => continue,
                SEQUENTIAL => string - 1 + u64::from(STRING_DATA),
                EXTERNAL if kind & UNCACHED == 0 => self.field(string, STRING_MORE)?,
                THIN => {
                    pieces.push((inner()?, start, length));
                    continue;
                }
                SLICED => {
                    let start = start.checked_add(self.count(string, STRING_MORE)?)?;
                    pieces.push((inner()?, start, length));
                    continue;
                }
                CONS => {
                    let (first, second) = (inner()?, self.field(string, STRING_MORE)?);
                    let split = self.string_length(first)?;
                    let in_first = end.min(split).saturating_sub(start);
                    pieces.push((second, start.saturating_sub(split), length - in_first));
                    pieces.push((first, start.min(split), in_first));
                    continue;
                }
                _ => return None,
            };
            let width = if kind & ONE_BYTE == 0 { 2 } else { 1 };
            let address = data.checked_add(u64::from(start) * width as u64)?;
            let bytes = self.memory.bytes(address, length as usize * width)?;
            match width {
                1 => units.extend(bytes.into_iter().map(u16::from)),
                _ => units.extend(bytes.as_chunks().0.iter().map(|it| u16::from_le_bytes(*it))),
            }
        }
        None
    }
}
