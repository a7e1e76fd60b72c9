//! Since when each block device has held its present disk. Images take turns on a loop device, and
//! their files can have the same inodes, generations and times.
//!
//! The kernel dates neither a disk nor a mount, so a disk counts from when it is first seen here.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use rustix::fs::{major, minor};

use crate::kernel::monotonic_nanoseconds;

const LOOP_MAJOR: u32 = 7;

pub(super) struct Disks {
    /// The kernel numbers disks in the order of their arrival, from Linux 5.15 on.
    newest_at_start: u64,
    /// By device, the number of a later disk and when it was first seen.
    later: Mutex<HashMap<u64, (u64, u64)>>,
}

impl Default for Disks {
    fn default() -> Self {
        let folders = fs::read_dir("/sys/block").into_iter().flatten().flatten();
        let numbers = folders.filter_map(|it| number_in(&it.path()));
        Self {
            newest_at_start: numbers.max().unwrap_or(0),
            later: Mutex::default(),
        }
    }
}

impl Disks {
    /// In monotonic nanoseconds. The caller has a file of the disk open, which keeps it there.
    pub fn present_since(&self, device: u64) -> u64 {
        if major(device) == 0 {
            return 0;
        }
        let folder = format!("/sys/dev/block/{}:{}", major(device), minor(device));
        // A partition has the number of the disk around it.
        let mut numbers = [".", ".."].iter().map(|it| Path::new(&folder).join(it));
        let now = monotonic_nanoseconds();
        match numbers.find_map(|it| number_in(&it)) {
            Some(number) if number > self.newest_at_start => {
                let mut later = self.later.lock().unwrap_or_else(PoisonError::into_inner);
                let seen = later.entry(device).or_default();
                if seen.0 != number {
                    *seen = (number, now);
                }
                seen.1
            }
            None if major(device) == LOOP_MAJOR => now,
            _ => 0,
        }
    }
}

fn number_in(folder: &Path) -> Option<u64> {
    let text = fs::read_to_string(folder.join("diskseq")).ok()?;
    text.trim().parse().ok()
}
