//! Records are put in time order and replayed: those about processes keep the tasks up to date, and
//! each sample becomes a stack of places in files. Each distinct place is named once, at the end.

mod binary;
mod builds;
mod container;
mod header;
mod kernel;
mod map_age;
mod modules;
mod names;
mod order;
mod perf_map;
mod records;
mod replay;
mod stacks;
mod tally;
mod tasks;

use std::io::{Read, Seek};

use crate::formats::{Loaded, ReadError, ReadOptions, Warning};
pub use builds::functions_in_build;
use order::TimeSorter;
use records::{FINISHED_ROUND, FIRST_TOOL_KIND, Records};
use replay::Replay;

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    replay(container::open(input)?, options)
}

/// Spares the copy of a file that is neither compressed nor written to a pipe. `None` for any
/// other input, which is then back at its start.
pub fn read_in_place(
    mut input: impl Read + Seek,
    options: &ReadOptions,
) -> Result<Option<Loaded>, ReadError> {
    if !container::is_file(&mut input)? {
        return Ok(None);
    }
    replay(container::open_file(input)?, options).map(Some)
}

fn replay(container: container::Container, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let container::Container {
        header,
        data,
        is_cut,
    } = container;
    let mut records = Records::new(data)?;
    let mut replay = Replay::new(header, options);
    let mut order = TimeSorter::default();
    while let Some(record) = records.next()? {
        match record.kind {
            FINISHED_ROUND => order.finish_round().for_each(|it| replay.apply(it)),
            FIRST_TOOL_KIND.. => replay.header.absorb(&record)?,
            _ => {
                order.push(replay.header.time_of(&record), record);
                if order.is_full() {
                    order.finish_round().for_each(|it| replay.apply(it));
                }
            }
        }
    }
    order.finish().for_each(|it| replay.apply(it));

    let damage = records.damage.or(is_cut.then_some("is cut short"));
    let mut loaded = replay.finish().map_err(|error| match (error, damage) {
        (ReadError::Empty, Some(damage)) => broken(format_args!("it {damage} before any sample")),
        (error, _) => error,
    })?;
    if let Some(damage) = damage {
        let samples = loaded.profile.total(0);
        let text = format!("the recording {damage}, so only its first {samples} samples were read");
        loaded.warnings.insert(0, Warning::Incomplete(text));
    }
    Ok(loaded)
}

fn broken(cause: impl std::fmt::Display) -> ReadError {
    ReadError::Broken {
        cause: format!("not a whole perf.data file: {cause}"),
        advice: "copy or record it again",
    }
}

fn unsupported(cause: &str) -> ReadError {
    ReadError::Broken {
        cause: cause.into(),
        advice: "pipe the output of `perf script` in instead",
    }
}
