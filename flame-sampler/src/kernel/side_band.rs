//! perf's records of fork, exec, mmap and exit.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};

use crate::track::{Change, Event, MapEntry};

/// About 2,000 records.
pub(crate) const BUFFER_BYTES: usize = 256 << 10;
const PERF_RECORD_LOST: u32 = 2;
const PERF_RECORD_COMM: u32 = 3;
const PERF_RECORD_EXIT: u32 = 4;
const PERF_RECORD_FORK: u32 = 7;
const PERF_RECORD_MMAP2: u32 = 10;
const PERF_RECORD_MISC_COMM_EXEC: u16 = 1 << 13;

/// How long a CPU's side band had been enabled at the last look. A CPU's events die for good when it
/// goes offline, however briefly, and then stop ageing.
#[derive(Default)]
pub(crate) struct Age(Option<Duration>);

impl Age {
    pub fn has_grown(&mut self, side_band: &mut Counter) -> bool {
        let age = (side_band.read_full().ok()).and_then(|it| it.time_enabled());
        std::mem::replace(&mut self.0, age) != age
    }
}

/// The side band of everything on a CPU, with a buffer of its own.
pub(super) fn open(cpu: usize, is_unhurried: bool) -> io::Result<Sampler> {
    // Each wake-up costs the process that caused it an interrupt, even if nobody waits.
    let wake_at_bytes = if is_unhurried { BUFFER_BYTES / 4 } else { 1 };
    builder()
        .any_pid()
        .one_cpu(cpu)
        .wakeup_watermark(wake_at_bytes)
        .enabled(true)
        .build()?
        .sampled(BUFFER_BYTES)
}

pub(crate) fn builder<'a>() -> Builder<'a> {
    let mut event = Builder::new(Software::DUMMY);
    stamp(&mut event).mmap(true).mmap2(true);
    event.comm(true).comm_exec(true).task(true);
    event
}

/// Makes an event end each record with its time, by the clock that samples use.
pub(crate) fn stamp<'a, 'b>(event: &'b mut Builder<'a>) -> &'b mut Builder<'a> {
    event.sample(SampleFlag::TIME).sample_id_all(true);
    event.clockid(Clock::MONOTONIC)
}

pub(super) fn read(buffer: &mut Sampler, events: &mut Vec<Event>) {
    while let Some(record) = buffer.next_record() {
        events.extend(event_of(
            record.ty(),
            record.misc(),
            &record.to_contiguous(),
        ));
    }
}

/// Also shows each record, with its time, to `observe`.
pub(crate) fn read_with(
    buffer: &mut Sampler,
    events: &mut Vec<Event>,
    mut observe: impl FnMut(u64, &Record<'_>),
) {
    while let Some(record) = buffer.next_record() {
        let body = record.to_contiguous();
        if let (Some(time), Ok(parsed)) = (time_of(&body), record.parse_record()) {
            observe(time, &parsed);
        }
        events.extend(event_of(record.ty(), record.misc(), &body));
    }
}

/// The time is the only field that `sample_id_all` appends.
fn time_of(body: &[u8]) -> Option<u64> {
    body.last_chunk().copied().map(u64::from_ne_bytes)
}

/// Reads the fields where `linux/perf_event.h` puts them. In a fork storm, the library's general
/// parser takes a fifth of the daemon's time.
fn event_of(kind: u32, misc: u16, body: &[u8]) -> Option<Event> {
    let u32_at = |at| Some(u32::from_ne_bytes(*body.get(at..)?.first_chunk()?));
    let u64_at = |at| Some(u64::from_ne_bytes(*body.get(at..)?.first_chunk()?));
    let (time, pid) = (time_of(body)?, u32_at(0)?);
    let change = match kind {
        PERF_RECORD_LOST => {
            let (pid, change) = (0, Change::Lost(u64_at(8)?));
            return Some(Event { time, pid, change });
        }
        // Processes outside the sampler's PID namespace are reported with pid 0.
        _ if pid == 0 => return None,
        PERF_RECORD_FORK if u32_at(8)? == pid => Change::Fork { parent: u32_at(4)? },
        PERF_RECORD_EXIT if u32_at(8)? == pid => Change::MainThreadExit,
        PERF_RECORD_COMM if misc & PERF_RECORD_MISC_COMM_EXEC != 0 => {
            let text = CStr::from_bytes_until_nul(body.get(8..)?).ok()?.to_bytes();
            let name = std::array::from_fn(|at| text.get(at).copied().unwrap_or(0));
            Change::Exec { name }
        }
        PERF_RECORD_MMAP2 => {
            let (start, length) = (u64_at(8)?, u64_at(16)?);
            let path = CStr::from_bytes_until_nul(body.get(64..)?).ok()?;
            Change::Map {
                thread: u32_at(4)?,
                entry: MapEntry {
                    addresses: start..start.checked_add(length)?,
                    file_offset: u64_at(24)?,
                    device: rustix::fs::makedev(u32_at(32)?, u32_at(36)?),
                    inode: u64_at(40)?,
                    generation: u64_at(48)?,
                    path: OsStr::from_bytes(path.to_bytes()).into(),
                },
            }
        }
        _ => return None,
    };
    Some(Event { time, pid, change })
}
