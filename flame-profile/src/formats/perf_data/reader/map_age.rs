//! Whether a perf map is of the process that was recorded, or of another that had its id.
//!
//! A map says nothing about its writer, so the time of its last change must fit the process's life.
//! Times are seconds. Those of records count from the boot, and the others from 1970.

use std::fs;
use std::time::SystemTime;

use foldhash::HashMap;

/// For the time that perf takes to finish its file, and for coarse clocks.
const SLACK: f64 = 2.0;
/// How far perf's clock can drift from the system's, for each second since the boot.
const DRIFT: f64 = 1e-4;
/// The unit of times in `/proc/PID/stat`.
const TICKS_PER_SECOND: f64 = 100.0;

/// When the recorded processes began and ended.
#[derive(Default)]
pub(super) struct Lives {
    by_pid: HashMap<i32, Life>,
    last_record: f64,
}

#[derive(Clone, Copy, Default)]
struct Life {
    /// 0 for a process that perf found running.
    start: f64,
    has_ended: bool,
}

/// When the recording and this machine's processes began and ended, on the clock of files.
#[derive(Clone, Copy)]
struct Clock {
    /// When the recording was last written. A copy is later.
    written: Option<f64>,
    boot: Option<f64>,
}

impl Lives {
    pub fn note_time(&mut self, nanoseconds: u64) {
        self.last_record = self.last_record.max(nanoseconds as f64 / 1e9);
    }

    /// The process forked or ran a program just now. Its first time counts.
    pub fn begin(&mut self, pid: i32) {
        let life = Life {
            start: self.last_record,
            has_ended: false,
        };
        self.by_pid.entry(pid).or_insert(life).has_ended = false;
    }

    pub fn end(&mut self, pid: i32) {
        self.by_pid.entry(pid).or_default().has_ended = true;
    }

    /// Whether a map that was last changed at `changed` cannot be that of the recorded `pid`.
    pub fn rules_out(&self, pid: i32, changed: SystemTime, written: Option<SystemTime>) -> bool {
        let boot = uptime().map(|uptime| seconds(SystemTime::now()) - uptime);
        let clock = Clock {
            // Archives and scp drop the fraction.
            written: written
                .map(seconds)
                .map(|it| it + f64::from(it.fract() == 0.0)),
            boot,
        };
        let running_since = boot.zip(start_of(pid)).map(|(boot, start)| boot + start);
        self.is_stale(pid, seconds(changed), clock, running_since)
    }

    /// `running_since` is the start of the process that has the id now.
    fn is_stale(&self, pid: i32, changed: f64, clock: Clock, running_since: Option<f64>) -> bool {
        let life = self.by_pid.get(&pid).copied().unwrap_or_default();
        // The file may be a later copy and the machine may have booted again, so the earlier holds.
        let ends = [clock.written, clock.boot.map(|it| it + self.last_record)];
        let end = ends.into_iter().flatten().reduce(f64::min);
        let start = end.map(|end| end - (self.last_record - life.start));
        let slack = SLACK + DRIFT * self.last_record;
        let found_running = running_since.filter(|it| end.is_some_and(|end| it + slack < end));
        let start = match found_running {
            Some(since) if life.start == 0.0 && !life.has_ended => Some(since),
            _ => start,
        };
        // A process that lives on may write its map after the recording, as a JVM is made to.
        let is_later = clock.written.is_some_and(|written| {
            let is_of_a_successor = |since| written + SLACK < since && since < changed + SLACK;
            changed > written && (life.has_ended || running_since.is_some_and(is_of_a_successor))
        });
        is_later || start.is_some_and(|start| changed < start - slack)
    }
}

fn seconds(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

fn uptime() -> Option<f64> {
    let text = fs::read_to_string("/proc/uptime").ok()?;
    text.split(' ').next()?.parse().ok()
}

/// Since the boot.
fn start_of(pid: i32) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks: f64 = text.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
    Some(ticks / TICKS_PER_SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOOT: f64 = 1e9;
    const BORN: i32 = 1;
    const FOUND: i32 = 2;
    const GONE: i32 = 3;

    #[test]
    fn a_map_must_be_from_the_life_of_its_process() {
        let mut lives = Lives::default();
        lives.note_time(1_000_000_000_000);
        lives.begin(BORN);
        lives.begin(GONE);
        lives.note_time(1_060_000_000_000);
        lives.end(GONE);
        // The times are since the boot, and the recording is from 1,000 to 1,060.
        for (pid, changed, written, running_since, is_stale) in [
            (BORN, 1001.0, 1061.0, None, false),
            (BORN, 990.0, 1061.0, None, true),
            (BORN, 1001.0, 9000.0, None, false),
            (BORN, 2000.0, 1061.0, Some(1000.0), false),
            (BORN, 2000.0, 1061.0, Some(1900.0), true),
            (BORN, 1001.0, 1061.0, Some(1900.0), false),
            (FOUND, 500.0, 1061.0, None, false),
            (FOUND, -500.0, 1061.0, None, true),
            (FOUND, 500.0, 1061.0, Some(400.0), false),
            (FOUND, 500.0, 1061.0, Some(600.0), true),
            (GONE, 1059.0, 1061.0, None, false),
            (GONE, 1062.0, 1061.0, None, true),
        ] {
            let clock = Clock {
                written: Some(BOOT + written),
                boot: Some(BOOT),
            };
            let since = running_since.map(|it: f64| BOOT + it);
            assert_eq!(
                lives.is_stale(pid, BOOT + changed, clock, since),
                is_stale,
                "{pid} {changed} {written} {running_since:?}"
            );
        }
    }
}
