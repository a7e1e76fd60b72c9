//! `/tmp/perf-PID.map`, in which a runtime lists the code that it has made.

use std::io::{BufRead, BufReader, Read};
use std::time::SystemTime;

use flame_symbols::jit::{CodeIndex, perf_map};
use flame_symbols::open_regular;

/// Past it, the oldest functions are forgotten.
const MAX_INDEX_BYTES: usize = 512 << 20;
const MAX_LINE_BYTES: u64 = 1 << 20;

pub(super) fn path(pid: i32) -> String {
    format!("/tmp/perf-{pid}.map")
}

/// `None` if there is no map.
pub(super) fn last_change(pid: i32) -> Option<SystemTime> {
    std::fs::metadata(path(pid)).ok()?.modified().ok()
}

/// The file has no times, so the last line to cover an address wins.
pub(super) fn read(pid: i32) -> Option<CodeIndex> {
    let file = open_regular(path(pid).as_ref())?;
    // The runtime may still be writing.
    let length = file.metadata().ok()?.len();
    let (mut lines, mut line) = (BufReader::new(file.take(length)), Vec::new());
    let mut index = CodeIndex::default();
    while let Ok(1..) = (&mut lines)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
    {
        line.push(b'\n');
        perf_map::parse(&line, false, &mut index);
        line.clear();
        if index.size_in_bytes() > MAX_INDEX_BYTES {
            index.forget_oldest();
        }
    }
    Some(index)
}
