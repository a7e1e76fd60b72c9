//! `/tmp/perf-PID.map`, in which a runtime lists the code that it has made: `START SIZE name`.

use std::io::Read;
use std::time::SystemTime;

use super::binary::open_regular;
use crate::formats::input;

pub(super) fn path(pid: i32) -> String {
    format!("/tmp/perf-{pid}.map")
}

/// `None` if there is no map.
pub(super) fn last_change(pid: i32) -> Option<SystemTime> {
    std::fs::metadata(path(pid)).ok()?.modified().ok()
}

/// The function at each of the ascending `addresses`, and the offset in it. Runtimes reuse their
/// memory, and the file has no times, so the last line to cover an address wins.
pub(super) fn names(pid: i32, addresses: &[u64]) -> Vec<Option<(String, u64)>> {
    let mut names = vec![None; addresses.len()];
    let Some(file) = open_regular(path(pid).as_ref()) else {
        return names;
    };
    // The runtime may still be writing.
    let length = file.metadata().map_or(0, |it| it.len());
    // A map that cannot be read to its end still names what it has listed.
    let _ = input::for_each_line(&mut file.take(length), |_, line| {
        if let Some((start, rest)) = take_hex(line)
            && let Some((size, name)) = take_hex(rest)
        {
            let first = addresses.partition_point(|address| *address < start);
            let covered = addresses[first..]
                .iter()
                .take_while(|it| *it - start < size);
            for (slot, address) in names[first..].iter_mut().zip(covered) {
                *slot = Some((name.trim().into(), address - start));
            }
        }
        Ok(())
    });
    names
}

fn take_hex(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.trim_start().split_once([' ', '\t'])?;
    let number = u64::from_str_radix(digits.trim_start_matches("0x"), 16);
    Some((number.ok()?, rest))
}
