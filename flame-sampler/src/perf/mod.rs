//! Sampling without eBPF. Each sample is a copy of the user registers and stack, which the resolver
//! walks as it does the stacks that the kernel program could not finish.

pub(crate) mod events;
mod losses;
mod permission;
pub(crate) mod record;
mod rings;
mod tasks;
mod ticker;
mod turns;

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use events::Events;
use losses::Losses;
pub(crate) use permission::{Scope, explain};
use rings::Rings;
use tasks::Tasks;
pub(crate) use ticker::{Ticker, random_period, shortest_clock_period};

use crate::kernel::{Counts, monotonic_nanoseconds, online_cpus, side_band};
use crate::sample::{Sample, task_name};
use crate::source::Source;
use crate::track::Event;
use crate::{Error, Options, Target};

/// A program that samples itself does not mean these.
const OWN_THREADS: [&str; 4] = [
    "flame-collect",
    "flame-names",
    "flame-resolve",
    "flame-parser",
];

pub(crate) struct PerfEvents {
    pub events: Arc<Events>,
    pub rings: BTreeMap<usize, Rings>,
    pub tasks: Tasks,
    pub losses: Losses,
    is_own_process: bool,
    /// Read together with the last samples.
    process_events: Vec<Event>,
    samples_taken: Arc<AtomicU64>,
}

/// What the sampler's own thread keeps.
pub(crate) struct Handle {
    pub samples_taken: Arc<AtomicU64>,
    pub sees_kernel: bool,
    /// Present under [`Target::Spawned`].
    launches: Option<Arc<Events>>,
}

impl Handle {
    /// Follows a process that is about to call `execve`, from that call on.
    pub fn follow_launch(&self, pid: u32) -> Result<(), Error> {
        (self.launches.iter()).try_for_each(|events| events.follow_launch(pid))
    }
}

impl PerfEvents {
    /// `root` is the process under [`Target::Process`]. The timers wait for `start_timers`.
    pub fn open(options: &Options, root: Option<u32>) -> Result<(Self, Handle), Error> {
        let scope = match options.target {
            Target::All | Target::Cgroup(_) => Scope::Cpus,
            Target::Process(_) | Target::Spawned => Scope::OwnProcesses,
        };
        let features = permission::probe(scope)?;
        let cpus = online_cpus().map_err(Error::during("list the CPUs"))?;
        let rings = rings::open_largest(&cpus, options)?;
        let events = Arc::new(Events::new(options, features, &rings)?);
        let mut tasks = Tasks::default();
        match root {
            Some(root) => tasks.followed = events.follow_tree(root)?,
            None if scope == Scope::Cpus => {
                (cpus.iter()).try_for_each(|cpu| events.follow_cpu(*cpu))?;
            }
            None => {}
        }
        let handle = Handle {
            samples_taken: Arc::default(),
            sees_kernel: features.kernel,
            launches: (options.target == Target::Spawned).then(|| Arc::clone(&events)),
        };
        let source = Self {
            events,
            rings,
            tasks,
            losses: Losses::new(options.period()),
            is_own_process: root == Some(std::process::id()),
            process_events: Vec::new(),
            samples_taken: Arc::clone(&handle.samples_taken),
        };
        Ok((source, handle))
    }

    fn revive_cpu(&mut self, cpu: usize) -> Option<()> {
        if !self.rings.contains_key(&cpu) {
            let other = self.rings.values().next()?;
            let rings = Rings::open(cpu, other.sample_bytes, other.is_unhurried).ok()?;
            self.events.add_outputs(cpu, &rings).ok()?;
            self.rings.insert(cpu, rings);
        }
        self.events.follow_cpu(cpu).ok()?;
        self.tasks.forget_timers();
        tracing::info!("CPU {cpu} came online");
        Some(())
    }
}

impl Source for PerfEvents {
    fn start_timers(&mut self) -> Result<(), Error> {
        (self.events.start()).map_err(Error::during("start the timers"))
    }

    fn stop_timers(&mut self) {
        self.events.stop();
    }

    fn revive_timers(&mut self) -> bool {
        self.tasks.sweep();
        let cpus = self.events.unfollowed_cpus().into_iter();
        cpus.filter_map(|cpu| self.revive_cpu(cpu)).count() > 0
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.values().flat_map(Rings::descriptors).collect()
    }

    fn read_samples(&mut self) -> (Vec<Sample>, u64) {
        let horizon = monotonic_nanoseconds();
        let mut ticks = self.events.read(&mut self.rings, &mut self.losses);
        ticks.iter_mut().for_each(record::Tick::add_link);
        for rings in self.rings.values_mut() {
            side_band::read(
                &mut rings.side_band,
                rings.event_bytes,
                &mut self.process_events,
                |time, it| {
                    self.tasks.note(time, it);
                    self.losses.note_end(it, None);
                },
            );
        }
        let mut samples = self.tasks.describe(ticks, horizon);
        if self.tasks.has_lost_records {
            self.events.end_stand_in();
        } else if self.losses.are_threads_brief() {
            self.events.begin_stand_in();
        }
        if self.is_own_process {
            samples.retain(|it| !OWN_THREADS.contains(&&*task_name(&it.task.thread_name)));
        }
        self.samples_taken.fetch_add(samples.len() as u64, Relaxed);
        (samples, horizon)
    }

    fn read_events(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.process_events);
    }

    fn flip(&mut self) -> Counts {
        Counts::default()
    }

    fn take_lost_samples(&mut self) -> u64 {
        if let Some(all) = self.events.samples_with_strangers() {
            self.losses.own_share = self.samples_taken.load(Relaxed) as f64 / all.max(1) as f64;
        }
        self.losses.take(&self.events.tally())
    }

    fn cgroup_path(&mut self, id: u64) -> Option<Arc<str>> {
        self.tasks.cgroup_path(id)
    }
}
