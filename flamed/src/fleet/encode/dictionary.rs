//! The ids of frames and stacks, and the rows of those that the server has yet to get.

use std::hash::BuildHasher;

use flame_profile::{Frame, Profile};
use flame_proto::v1;
use foldhash::{HashMap, quality::RandomState};

use crate::fleet::binary::ToRowBinary;

/// Past so many ids, all are forgotten and sent again as they are used.
const MOST_REMEMBERED: usize = 100_000;

/// Stands for a list of frames in this process alone, and is far cheaper than its id.
pub type Path = u64;
const EMPTY_PATH: Path = 0;

/// What has been encoded for one hour.
#[derive(Default)]
pub struct Dictionary {
    pub store: u64,
    /// Then rows go without the columns that version 2 adds.
    pub is_version_1: bool,
    pub frame_rows: Vec<u8>,
    pub stack_rows: Vec<u8>,
    hour: u32,
    /// By their columns.
    frames: HashMap<Box<[u8]>, u64>,
    /// By their path and whether they are rare.
    stacks: HashMap<(Path, bool), u64>,
    witness: Option<u64>,
    hasher: RandomState,
    columns: Vec<u8>,
}

impl Dictionary {
    /// The hour and the id of an empty stack and a nameless frame that were encoded before all the
    /// others. While the server has these two, it has the others.
    pub fn witness(&self) -> Option<(u32, u64)> {
        self.witness.map(|id| (self.hour, id))
    }

    /// For when the server may lack some of what was encoded.
    pub fn forget(&mut self) {
        (self.frames, self.stacks, self.witness) = Default::default();
    }

    pub fn is_full(&self) -> bool {
        self.frames.len() + self.stacks.len() > MOST_REMEMBERED
    }

    /// Goes on with a window of this hour.
    pub fn enter(&mut self, hour: u32) {
        if hour != std::mem::replace(&mut self.hour, hour) {
            self.forget();
        }
        if self.witness.is_none() {
            let key = (hour, self.store, *self.witness.insert(fastrand::u64(..)));
            (key, ("", "", ""), (0u32, -1i64, 0u8, 0u8)).put(&mut self.frame_rows);
            if !self.is_version_1 {
                ("", 0u32, "", 0u32).put(&mut self.frame_rows);
            }
            (key, 1u8, 0u64, Vec::<u64>::new()).put(&mut self.stack_rows);
        }
    }

    pub fn extend(&self, callers: Path, frame: u64) -> Path {
        self.hasher.hash_one((callers, frame))
    }

    pub fn frame(&mut self, profile: &Profile, frame: &Frame) -> u64 {
        let names = [frame.function, frame.module, frame.file].map(|name| profile.name(name));
        let offset = frame.offset.map_or(-1, i64::from);
        let (kind, inlined) = (v1::FrameKind::from(frame.kind) as u8, frame.inlined as u8);
        self.columns.clear();
        (<(_, _, _)>::from(names), frame.line, offset, kind, inlined).put(&mut self.columns);
        if !self.is_version_1 {
            let [build, folder] = [frame.build, frame.folder].map(|name| profile.name(name));
            (build, frame.fingerprint, folder, frame.start_line).put(&mut self.columns);
        }
        if let Some(&id) = self.frames.get(&*self.columns) {
            return id;
        }
        let id = content_id(&self.columns);
        (self.hour, self.store, id).put(&mut self.frame_rows);
        self.frame_rows.extend(&self.columns);
        self.frames.insert(self.columns[..].into(), id);
        id
    }

    pub fn known_stack(&self, path: Path, is_rare: bool) -> Option<u64> {
        self.stacks.get(&(path, is_rare)).copied()
    }

    /// The id of the stack that has all of `frames`, of which the first `shared` are a common one.
    pub fn stack(&mut self, frames: &[u64], shared: usize, is_rare: bool) -> u64 {
        let path = (frames.iter()).fold(EMPTY_PATH, |path, &frame| self.extend(path, frame));
        if let Some(id) = self.known_stack(path, is_rare) {
            return id;
        }
        let (callers, own) = frames.split_at(shared);
        let base = match callers {
            [] => 0,
            _ => self.stack(callers, 0, false),
        };
        let bytes = Vec::from_iter(frames.iter().map(|frame| frame.to_le_bytes()));
        let id = content_id(bytes.as_flattened());
        let key = (self.hour, self.store, id);
        (key, u8::from(is_rare), base, own.to_vec()).put(&mut self.stack_rows);
        self.stacks.insert((path, is_rare), id);
        id
    }
}

pub fn content_id(content: &[u8]) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, content);
    u64::from_le_bytes(digest.as_ref().as_chunks().0[0])
}
