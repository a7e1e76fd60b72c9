//! Keeping up with a file that a runtime appends to, or now and then writes anew.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use flame_symbols::jit::CodeIndex;

use crate::track::Deadline;

/// Also the largest record: a larger one ends the reading of its file.
const CHUNK_BYTES: usize = 4 << 20;
const WITNESS_BYTES: usize = 256;

/// Takes bytes and whether they start the file; returns how many of them were complete records.
pub(super) type Parse = fn(&[u8], bool, &mut CodeIndex) -> usize;

#[derive(Default)]
pub(super) struct Follower {
    pub index: CodeIndex,
    position: u64,
    /// The bytes just before `position`. If they have changed, the file was written anew.
    witness: Vec<u8>,
}

impl Follower {
    /// Reads the next chunk of what is new in `file`, and returns whether there may be more.
    pub fn advance(
        &mut self,
        file: &Arc<File>,
        parse: Parse,
        (deadline, culprit): (&mut Deadline, u64),
    ) -> bool {
        let (file, from) = (Arc::clone(file), self.position - self.witness.len() as u64);
        let Some(chunk) = deadline.run(culprit, move || read_chunk(&file, from)) else {
            return false;
        };
        let Some(new) = chunk.strip_prefix(&self.witness[..]) else {
            (self.position, self.witness) = (0, Vec::new());
            return true;
        };
        let used = parse(new, self.position == 0, &mut self.index);
        let end = self.witness.len() + used;
        self.witness = chunk[end.saturating_sub(WITNESS_BYTES)..end].into();
        self.position += used as u64;
        used > 0
    }
}

fn read_chunk(file: &File, from: u64) -> Vec<u8> {
    let left = file
        .metadata()
        .map_or(0, |metadata| metadata.len().saturating_sub(from));
    let mut chunk = vec![0; left.min(CHUNK_BYTES as u64) as usize];
    let length = file.read_at(&mut chunk, from).unwrap_or(0);
    chunk.truncate(length);
    chunk
}

#[cfg(test)]
mod tests {
    use flame_symbols::jit::perf_map;
    use flame_unwind::walk::CodeAddress;

    use super::*;

    #[test]
    fn a_map_is_followed_as_it_grows_and_when_it_is_written_anew() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut follower, mut deadline) = (Follower::default(), Deadline::default());
        let mut names_after = |contents: &str| {
            std::fs::write(&file, contents).unwrap();
            let file = Arc::new(file.reopen().unwrap());
            while follower.advance(&file, perf_map::parse, (&mut deadline, 0)) {}
            [0x100, 0x200].map(|address| {
                follower
                    .index
                    .name_at(CodeAddress(address))
                    .unwrap_or_default()
                    .0
            })
        };

        assert_eq!(names_after("100 10 one\n200 10 t"), ["one", ""]);
        assert_eq!(names_after("100 10 one\n200 10 two\n"), ["one", "two"]);
        assert_eq!(
            names_after("100 10 uno\n200 10 dos\n300 10 tres\n"),
            ["uno", "dos"]
        );
        assert_eq!(names_after("200 10 short\n"), ["uno", "short"]);
    }
}
