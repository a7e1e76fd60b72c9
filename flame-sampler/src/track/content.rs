//! Telling by its bytes whether a file has been written. Its times cannot: `cp -p` keeps the one,
//! and `chmod`, a link, a rename or a deletion moves the other.

use std::cell::RefCell;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::Deadline;

/// Linkers put the headers and the build id at the start, and the names and the table of sections at
/// the end. All of a large file would take too long at every open.
const END_BYTES: u64 = 64 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(10);

thread_local! {
    static DEADLINE: RefCell<Deadline> = RefCell::default();
}

/// A hash of both ends of a file of this size. What cannot be read counts as zeros.
pub(super) fn hash(file: &File, size: u64) -> u64 {
    let (head, mut hasher) = (size.min(END_BYTES), DefaultHasher::new());
    let tail = (size - head).min(END_BYTES);
    for (offset, length) in [(0, head), (size - tail, tail)] {
        let mut bytes = vec![0; length as usize];
        let _ = file.read_exact_at(&mut bytes, offset);
        hasher.write(&bytes);
    }
    hasher.finish()
}

/// The same, or `None` if the file system on `device` does not answer.
pub(super) fn hash_in_time(file: &File, size: u64, device: u64) -> Option<u64> {
    let file = file.try_clone().ok()?;
    DEADLINE.with_borrow_mut(|it| it.run_within(TIME_LIMIT, device, move || hash(&file, size)))
}
