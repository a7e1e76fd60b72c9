//! Reading samples from the ring.

use std::os::fd::{AsFd, BorrowedFd};

use aya::maps::{MapData, RingBuf};
use flame_ebpf::{
    NOTE_RECORD, Note, PYTHON_NAME_RECORD, PythonFrame, STACK_PAGE_RECORD, SampleHeader, StackPage,
};
use flame_unwind::walk::WalkEnd;

use super::python_names::PythonNames;
use crate::sample::{PythonEntry, PythonStack, Sample, StackPages, UnwalkedStack};

pub(super) struct Records {
    ring: RingBuf<MapData>,
    ring_bytes: usize,
    /// By lane: the time of the sample that is arriving, and its pages so far.
    arriving: Vec<(u64, StackPages)>,
    python_names: PythonNames,
    /// What a sample stands for; `None` where notes say that.
    amount: Option<u64>,
    pub notes: Vec<Note>,
}

impl Records {
    pub fn new(
        ring: RingBuf<MapData>,
        ring_bytes: usize,
        lanes: usize,
        amount: Option<u64>,
    ) -> Self {
        let arriving = std::iter::repeat_with(Default::default)
            .take(lanes)
            .collect();
        Self {
            ring,
            ring_bytes,
            arriving,
            python_names: PythonNames::default(),
            amount,
            notes: Vec::new(),
        }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }

    /// Reads all that the ring held at the call, but no more than fits in it, as it may be refilled
    /// as fast as it is read.
    pub fn read(&mut self) -> Vec<Sample> {
        let mut samples = Vec::new();
        let mut bytes = 0;
        while bytes < self.ring_bytes
            && let Some(record) = self.ring.next()
        {
            bytes += record.len();
            if record.starts_with(&NOTE_RECORD.to_ne_bytes()) {
                self.notes.push(*bytemuck::from_bytes(&record));
            } else if record.starts_with(&STACK_PAGE_RECORD.to_ne_bytes()) {
                let page: &StackPage = bytemuck::from_bytes(&record);
                pages_of(&mut self.arriving, page.lane, page.time).push(page.address, &page.bytes);
            } else if record.starts_with(&PYTHON_NAME_RECORD.to_ne_bytes()) {
                self.python_names.insert(bytemuck::from_bytes(&record));
            } else {
                let (header, words) = record.split_at(size_of::<SampleHeader>());
                let header: &SampleHeader = bytemuck::from_bytes(header);
                let pages = std::mem::take(pages_of(&mut self.arriving, header.lane, header.time));
                let words = bytemuck::cast_slice(words);
                samples.push(Sample {
                    amount: self.amount,
                    ..decode(header, words, pages, &self.python_names)
                });
            }
        }
        samples
    }
}

/// Pages from an earlier time belong to a sample that did not fit the ring.
fn pages_of(arriving: &mut [(u64, StackPages)], lane: u32, time: u64) -> &mut StackPages {
    let entry = &mut arriving[lane as usize];
    if entry.0 != time {
        *entry = (time, StackPages::default());
    }
    &mut entry.1
}

fn decode(header: &SampleHeader, words: &[u64], pages: StackPages, names: &PythonNames) -> Sample {
    let (kernel, user) = words.split_at(header.kernel_depth as usize);
    let (user, python) = user.split_at(2 * header.user_depth as usize);
    let end = WalkEnd::from_number(header.end);
    let is_return_address = |depth| u64::from(depth > 0);
    Sample {
        time: header.time,
        task: header.task,
        amount: None,
        activity: header.activity,
        slot: (header.hash != 0).then_some((header.lane, header.table, header.hash)),
        generation: header.generation,
        kernel_frames: (kernel.iter().enumerate())
            .map(|(depth, address)| address.wrapping_sub(is_return_address(depth)))
            .collect(),
        user_frames: bytemuck::cast_slice(user).to_vec(),
        python: PythonStack {
            entries: python_entries(bytemuck::cast_slice(python), names),
            is_cut: header.python_is_cut != 0,
        },
        end,
        rest: (end == WalkEnd::UnknownCode).then(|| {
            let registers = header.registers;
            Box::new(UnwalkedStack { registers, pages })
        }),
    }
}

fn python_entries(frames: &[PythonFrame], names: &PythonNames) -> Vec<PythonEntry> {
    let entries = frames.iter().flat_map(|frame| {
        let address = frame.native_stack_address;
        [
            (frame.function != 0).then(|| PythonEntry::Call(names.get(frame.function))),
            (address != 0).then_some(PythonEntry::OnNativeStack(address)),
        ]
    });
    entries.flatten().collect()
}
