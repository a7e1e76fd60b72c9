//! One run of memory for unwind tables, of which the kernel has only as much as has been used.

use std::io;
use std::os::fd::AsFd;

use aya::maps::{Array, ArrayOfMaps, MapData};
use flame_ebpf::{SEGMENT_WORDS, TABLE_SEGMENTS};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::shared::Shared;
use crate::Error;

const BPF_F_MMAPABLE: u32 = 1 << 10;

type Segment = Array<MapData, [u32; SEGMENT_WORDS]>;

pub(super) struct Segments {
    pub words: Shared<u32>,
    /// `None` if only user space walks.
    tables: Option<ArrayOfMaps<MapData, Segment>>,
    added: Vec<Segment>,
}

impl Segments {
    pub fn new(tables: Option<ArrayOfMaps<MapData, Segment>>) -> Result<Self, Error> {
        Ok(Self {
            words: Shared::private(TABLE_SEGMENTS * SEGMENT_WORDS)?,
            tables,
            added: Vec::new(),
        })
    }

    /// Lets the kernel see the words up to `end`. It must come before they are written.
    pub fn share_up_to(&mut self, end: usize) -> io::Result<()> {
        while let Some(tables) = &mut self.tables
            && let first = self.added.len() * SEGMENT_WORDS
            && let Some(start) = self.words.pointer(first).filter(|_| first < end)
        {
            let segment = Segment::create(1, BPF_F_MMAPABLE).map_err(io::Error::other)?;
            let (access, flags) = (
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::SHARED | MapFlags::FIXED,
            );
            let descriptor = aya::maps::IterableMap::map(&segment).fd().as_fd();
            // SAFETY: it replaces a part of `words` that is unused, and is unmapped with them.
            unsafe {
                mmap(
                    start.cast(),
                    4 * SEGMENT_WORDS,
                    access,
                    flags,
                    descriptor,
                    0,
                )
            }?;
            (tables.set(self.added.len() as u32, &segment, 0)).map_err(io::Error::other)?;
            self.added.push(segment);
        }
        Ok(())
    }
}
