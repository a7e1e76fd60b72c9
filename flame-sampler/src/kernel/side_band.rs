//! perf's records of fork, exec, mmap and exit.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};

use crate::track::{Change, Event, MapEntry};

/// About 2,000 records.
pub(crate) const BUFFER_BYTES: usize = 256 << 10;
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
    read_with(buffer, events, |_, _| {});
}

/// Also shows each record, with its time, to `observe`.
pub(crate) fn read_with(
    buffer: &mut Sampler,
    events: &mut Vec<Event>,
    mut observe: impl FnMut(u64, &Record<'_>),
) {
    while let Some(record) = buffer.next_record() {
        let is_exec = record.misc() & PERF_RECORD_MISC_COMM_EXEC != 0;
        // The time is the only field that `sample_id_all` appends.
        let time = record
            .to_contiguous()
            .last_chunk()
            .map(|time| u64::from_ne_bytes(*time));
        if let (Some(time), Ok(parsed)) = (time, record.parse_record()) {
            observe(time, &parsed);
            let change = change_of(parsed, is_exec);
            events.extend(change.map(|(pid, change)| Event { time, pid, change }));
        }
    }
}

fn change_of(record: Record<'_>, is_exec: bool) -> Option<(u32, Change)> {
    let (pid, change) = match record {
        Record::Lost(lost) => return Some((0, Change::Lost(lost.lost))),
        Record::Fork(fork) if fork.pid == fork.tid => {
            (fork.pid, Change::Fork { parent: fork.ppid })
        }
        Record::Comm(comm) if is_exec => (comm.pid, Change::Exec),
        Record::Exit(exit) if exit.pid == exit.tid => (exit.pid, Change::MainThreadExit),
        Record::Mmap2(map) => {
            let entry = MapEntry {
                addresses: map.addr..map.addr.checked_add(map.len)?,
                file_offset: map.pgoff,
                device: rustix::fs::makedev(map.maj()?, map.min()?),
                inode: map.ino()?,
                path: PathBuf::from(map.filename_os()),
            };
            (
                map.pid,
                Change::Map {
                    thread: map.tid,
                    entry,
                },
            )
        }
        _ => return None,
    };
    // Processes outside the sampler's PID namespace are reported with pid 0.
    (pid != 0).then_some((pid, change))
}
