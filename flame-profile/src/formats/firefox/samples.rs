//! Adding up the samples of every thread.

use std::io::Read;
use std::time::Duration;

use super::frames::Tables;
use super::libraries::Symbols;
use super::part::Part;
use super::table::Table;
use crate::formats::json::Json;
use crate::formats::{Loaded, ReadError, ReadOptions, Warning, columns};
use crate::{LabelsId, Metric, Profile, StackId, Unit, label};

/// A thread that has samples.
struct Thread<'a> {
    process: &'a Part,
    thread: &'a Part,
    samples: &'a Table,
    tables: Tables<'a>,
}

/// A row of a table of stacks.
#[derive(Clone, Copy)]
struct Stack {
    id: StackId,
    is_idle: bool,
}

const NO_STACK: Stack = Stack {
    id: StackId::EMPTY,
    is_idle: false,
};

pub(super) fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut json = Json::new(input, "profile of Firefox or samply")?;
    let file = Part::read(&mut json, 0)?;
    json.finish()?;
    let threads = threads(&file);
    // Threads that share their tables follow each other.
    let groups =
        Vec::from_iter(threads.chunk_by(|one, other| one.tables.is_same_as(&other.tables)));
    let symbols = Symbols::of(groups.iter().flat_map(|it| it[0].tables.addresses()));
    let (first, last) = (threads.iter().flat_map(Thread::times).flatten())
        .fold((f64::MAX, f64::MIN), |(first, last), it| {
            (first.min(it), last.max(it))
        });

    let bytes = Metric {
        name: "bytes".into(),
        unit: Unit::Bytes,
    };
    let mut reader = Reader {
        profile: options.profile(vec![Metric::samples(), Metric::time(), bytes]),
        origin: first,
        knows_cpu_time: threads.iter().any(Thread::used_cpu_time),
        negative_weights: 0,
    };
    for group in groups {
        let stacks = stacks(&group[0].tables, &symbols, &mut reader.profile);
        let added =
            stacks.and_then(|stacks| group.iter().try_for_each(|it| reader.add(it, &stacks)));
        added.map_err(|cause| json.invalid(cause))?;
    }

    let mut profile = reader.profile;
    let interval = threads.first().map_or(0.0, Thread::interval);
    profile.duration = (last > first).then(|| milliseconds(last - first + interval));
    columns::drop_empty(&mut profile);
    profile.tell_namesakes_apart();
    let negative = (reader.negative_weights > 0).then(|| {
        let count = reader.negative_weights;
        Warning::Incomplete(format!("{count} negative weights were read as 0"))
    });
    Loaded::new(
        profile,
        symbols.warning().into_iter().chain(negative).collect(),
    )
}

fn threads(file: &Part) -> Vec<Thread<'_>> {
    let mut threads = Vec::new();
    for process in file.all_processes() {
        threads.extend(process.threads.iter().filter_map(|thread| {
            Some(Thread {
                process,
                thread,
                samples: thread.tables.get("samples")?,
                tables: Tables::of(process, thread),
            })
        }));
    }
    threads.retain(|thread| thread.samples.column("stack").len() > 0);
    threads
}

fn stacks<'a>(
    tables: &Tables<'a>,
    symbols: &Symbols<'a>,
    profile: &mut Profile,
) -> Result<Vec<Stack>, String> {
    let frames = tables.frames(symbols, profile)?;
    let [frame_rows, prefixes, distances] =
        ["frame", "prefix", "prefixOffset"].map(|name| tables.column("stackTable", name));
    let mut stacks: Vec<Stack> = Vec::new();
    for row in 0..frame_rows.len() {
        let distance = distances.index(row).filter(|&it| it > 0);
        let callers = match prefixes
            .index(row)
            .or(distance.map(|it| row.wrapping_sub(it)))
        {
            Some(prefix) => *(stacks.get(prefix))
                .ok_or_else(|| format!("stack {row} comes before its callers"))?,
            None => NO_STACK,
        };
        let frame = frame_rows.index(row).filter(|&it| it < frames.len());
        let frame = frame.ok_or_else(|| format!("the frame of stack {row} is missing"))?;
        stacks.push(Stack {
            id: frames[frame].map_or(callers.id, |it| profile.push(callers.id, it)),
            is_idle: tables
                .category(frame)
                .map_or(callers.is_idle, |it| it == "Idle"),
        });
    }
    Ok(stacks)
}

struct Reader {
    profile: Profile,
    origin: f64,
    /// Writers that do not measure it say that it is 0.
    knows_cpu_time: bool,
    negative_weights: u64,
}

impl Reader {
    fn add(&mut self, thread: &Thread, stacks: &[Stack]) -> Result<(), String> {
        let [running, waiting] =
            [label::RUNNING, label::WAITING].map(|it| thread.labels(it, &mut self.profile));
        let [stack_rows, weights, cpu_times] =
            ["stack", "weight", "threadCPUDelta"].map(|name| thread.samples.column(name));
        for (row, time) in thread.times().enumerate() {
            let stack = match stack_rows.index(row) {
                Some(index) => *stacks
                    .get(index)
                    .ok_or_else(|| format!("stack {index} is missing"))?,
                None => NO_STACK,
            };
            let weight = weights.number(row).unwrap_or(1.0);
            self.negative_weights += u64::from(weight < 0.0);
            let weight = weight.max(0.0);
            let values = match &*thread.samples.weight_type {
                "bytes" => [0.0, 0.0, weight],
                "tracing-ms" => [0.0, (weight * 1e6).round(), 0.0],
                _ => [weight, (weight * thread.interval() * 1e6).round(), 0.0],
            };
            // A thread's first sample has none before it to measure from.
            let rests = self.knows_cpu_time && row > 0 && cpu_times.number(row) == Some(0.0);
            let labels = if stack.is_idle || rests {
                waiting
            } else {
                running
            };
            let at = time.map(|time| milliseconds(time - self.origin));
            self.profile.add_at(at, labels, stack.id, &values);
        }
        Ok(())
    }
}

impl Thread<'_> {
    fn interval(&self) -> f64 {
        self.process.meta.interval.unwrap_or_default().0.max(0.0)
    }

    fn used_cpu_time(&self) -> bool {
        let cpu_times = self.samples.column("threadCPUDelta");
        (0..cpu_times.len()).any(|row| cpu_times.number(row) > Some(0.0))
    }

    /// Of each sample, in milliseconds.
    fn times(&self) -> impl Iterator<Item = Option<f64>> {
        let [stacks, times, deltas] =
            ["stack", "time", "timeDeltas"].map(|it| self.samples.column(it));
        let (start, mut sum) = (self.process.meta.start_time.unwrap_or_default().0, 0.0);
        (0..stacks.len()).map(move |row| {
            let summed = deltas.number(row).map(|delta| {
                sum += delta;
                sum
            });
            Some(start + times.number(row).or(summed)?)
        })
    }

    fn labels(&self, state: &str, profile: &mut Profile) -> LabelsId {
        let name = |key| self.thread.name(key);
        // samply writes `41.1` for what process 41 became after an exec.
        let id = |key| name(key)?.split('.').next();
        let labels = [
            (label::COMM, name("processName").or(name("name"))),
            (label::THREAD, name("name")),
            (label::PID, id("pid")),
            (label::TID, id("tid")),
            (label::STATE, Some(state)),
        ];
        profile.intern_labels(
            labels
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?))),
        )
    }
}

fn milliseconds(count: f64) -> Duration {
    Duration::from_nanos((count * 1e6).round() as u64)
}
