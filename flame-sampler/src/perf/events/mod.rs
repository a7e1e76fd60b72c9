//! The perf events: timers and a side band for each CPU, or for each thread on each CPU.

mod stand_in;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flame_unwind::arch::perf::SampledRegisters;
use flame_unwind::arch::registers::Registers;
use foldhash::{HashMap, HashSet};
use perf_event::events::Software;
use perf_event::{Builder, Counter, ReadFormat, SampleFlag};
use stand_in::StandIn;

use super::losses::{Losses, Tally};
use super::permission::{Features, Scope, explain};
use super::record::{STAND_IN, Tick};
use super::rings::Rings;
use super::turns::Turns;
use super::{Ticker, record};
use crate::kernel::{online_cpus, side_band};
use crate::track::{cgroups, procfs};
use crate::{Error, Event, Options, Target};

/// The most that perf copies. It takes a little off, to keep a record under 64 KiB.
const MAX_STACK_BYTES: usize = match record::LINK_MASK {
    None => 65_528,
    // The kernel cuts a copy down to fit its record, but leaves no room for what follows it.
    Some(_) => 60 << 10,
};
/// Where memory is short, stacks are cut so that a ring holds this many.
const MIN_SAMPLES_PER_RING: usize = 8;
/// A thread that starts while the others get their events may or may not inherit one.
pub(crate) const SEARCHES_FOR_THREADS: usize = 3;
const PERF_EVENT_IOC_SET_OUTPUT: libc::Ioctl = 0x2405;

pub(crate) struct Events {
    ticker: Ticker,
    stack_bytes: u32,
    features: Features,
    cgroup: Option<File>,
    follows_cpus: bool,
    state: Mutex<State>,
}

struct State {
    /// By CPU: the rings for samples and for the side band.
    outputs: BTreeMap<usize, [OwnedFd; 2]>,
    watches: Vec<Watch>,
    turns: Turns,
    /// For the id of each second timer, that of the first.
    first_timers: HashMap<u64, u64>,
    is_running: bool,
    /// By the timers that have been closed.
    lost_samples: f64,
    /// How many ticks have become samples.
    chosen: u64,
    may_stand_in: bool,
    stand_in: Option<StandIn>,
}

/// The events of one subject on one CPU.
struct Watch {
    cpu: usize,
    subject: Subject,
    /// One for each of [`Turns::periods`].
    timers: Vec<Counter>,
    side_band: Counter,
    age: side_band::Age,
}

#[derive(Clone, Copy)]
enum Subject {
    Cpu,
    /// A CPU, for the sake of threads that have their own side band.
    StandIn,
    /// With the threads and processes that it starts.
    Thread {
        id: u32,
        from_exec: bool,
    },
}

impl Events {
    pub fn new(
        options: &Options,
        features: Features,
        rings: &BTreeMap<usize, Rings>,
    ) -> Result<Self, Error> {
        let cgroup = match &options.target {
            Target::Cgroup(path) => Some(File::open(cgroups::folder_of(path)?)),
            _ => None,
        };
        let ring_bytes = rings.values().map(|it| it.sample_bytes).min().unwrap_or(0);
        let stack_bytes = MAX_STACK_BYTES.min(ring_bytes / MIN_SAMPLES_PER_RING);
        if stack_bytes < MAX_STACK_BYTES {
            tracing::warn!(
                "locked memory allows for only {} KiB of each stack; raise `ulimit -l` or \
                 kernel.perf_event_mlock_kb",
                stack_bytes >> 10
            );
        }
        let ticker = Ticker::of(options);
        let ticks_per_ring = (ring_bytes / MAX_STACK_BYTES).max(MIN_SAMPLES_PER_RING);
        let follows_cpus = matches!(options.target, Target::All | Target::Cgroup(_));
        let events = Self {
            ticker,
            stack_bytes: stack_bytes as u32,
            features,
            cgroup: (cgroup.transpose()).map_err(Error::during("open the cgroup"))?,
            follows_cpus,
            state: Mutex::new(State {
                outputs: BTreeMap::new(),
                watches: Vec::new(),
                turns: Turns::new(ticker, !follows_cpus, ticks_per_ring),
                first_timers: HashMap::default(),
                is_running: false,
                lost_samples: 0.0,
                chosen: 0,
                may_stand_in: features.cpus && !follows_cpus && ticker.period > Some(1),
                stand_in: None,
            }),
        };
        // A refusal must come now, and not once a command is about to start.
        let trigger = events.ticker.trigger;
        if !features.kernel && trigger.is_some_and(|it| it.event == Event::ContextSwitches) {
            return Err(explain(
                io::Error::from_raw_os_error(libc::EACCES),
                Scope::Kernel,
            ));
        }
        let opened = events.timer(ticker.period).build();
        opened.map_err(|error| events.ticker.explain(error, Scope::OwnProcesses))?;
        (rings.iter())
            .try_for_each(|(cpu, rings)| events.add_outputs(*cpu, rings))
            .map_err(Error::during("share a perf buffer"))?;
        Ok(events)
    }

    pub fn add_outputs(&self, cpu: usize, rings: &Rings) -> io::Result<()> {
        let [samples, side_band] = rings.descriptors().map(|it| it.try_clone_to_owned());
        self.state().outputs.insert(cpu, [samples?, side_band?]);
        Ok(())
    }

    pub fn follow_cpu(&self, cpu: usize) -> Result<(), Error> {
        let opened = self.follow(Subject::Cpu, cpu, &mut self.state());
        opened.map_err(|error| match error.raw_os_error() {
            Some(libc::ENOENT) if self.cgroup.is_some() => Error::NoPerfController,
            _ => explain(error, Scope::Cpus),
        })
    }

    /// Follows a process that is about to call `execve`, from that call on.
    pub fn follow_launch(&self, pid: u32) -> Result<(), Error> {
        (self.follow_thread(pid, true)).map_err(|error| explain(error, Scope::OwnProcesses))
    }

    /// Follows every thread of `root` and of its descendants, and returns their ids.
    pub fn follow_tree(&self, root: u32) -> Result<HashSet<u32>, Error> {
        let mut tried = HashSet::default();
        for _ in 0..SEARCHES_FOR_THREADS {
            let known = tried.len();
            for pid in std::iter::once(root).chain(procfs::descendants(root)) {
                let threads = procfs::threads(pid).filter(|thread| tried.insert(*thread));
                self.follow_threads(Vec::from_iter(threads), pid, pid == root)?;
            }
            if tried.len() == known {
                break;
            }
        }
        Ok(tried)
    }

    pub fn start(&self) -> io::Result<()> {
        let state = &mut *self.state();
        state.is_running = true;
        let turn = state.turns.current();
        (state.watches.iter_mut()).try_for_each(|watch| watch.timers[turn].enable())
    }

    pub fn stop(&self) {
        let state = &mut *self.state();
        state.is_running = false;
        (0..state.turns.periods().len()).for_each(|turn| switch(&mut state.watches, turn, false));
    }

    /// Empties the rings of samples.
    pub fn read(&self, rings: &mut BTreeMap<usize, Rings>, losses: &mut Losses) -> Vec<Tick> {
        let state = &mut *self.state();
        let (turns, mut ticks) = (&mut state.turns, Vec::new());
        losses.samples_per_tick = turns.samples_per_tick(turns.current());
        let (stand_in, mut ticked) = (state.stand_in.as_ref(), 0.0);
        let mut choose = |id, time| {
            let first = state.first_timers.get(&id).copied();
            let (turn, mut timer) = (first.is_some().into(), first.unwrap_or(id));
            match stand_in.is_some_and(|it| it.timers.contains(&id)) {
                true => timer = STAND_IN,
                false => ticked += turns.samples_per_tick(turn),
            }
            let counts =
                (timer == STAND_IN) == stand_in.is_some_and(|it| it.during.contains(&time));
            let is_chosen = counts && turns.chooses(turn, time);
            state.chosen += u64::from(is_chosen);
            is_chosen.then_some(timer)
        };
        for (cpu, rings) in rings {
            let (ring, period) = (&mut rings.samples, self.ticker.period);
            record::read(ring, *cpu, period, &mut choose, &mut ticks, losses);
        }
        losses.ticked += ticked;
        if state.is_running {
            turns.tend(|turn, is_on| switch(&mut state.watches, turn, is_on));
        }
        ticks
    }

    /// The online CPUs that should have events and do not. Those of a thread outlive any CPU.
    pub fn unfollowed_cpus(&self) -> Vec<usize> {
        let state = &mut *self.state();
        let is_dead = |it: &mut Watch| !it.age.has_grown(&mut it.side_band);
        if state.stand_in.as_ref().is_some_and(StandIn::is_on)
            && state.watches.iter_mut().any(is_dead)
        {
            state.end_stand_in();
        }
        if !self.follows_cpus {
            return Vec::new();
        }
        let mut tally = Tally::default();
        for mut dead in state.watches.extract_if(.., is_dead) {
            dead.add_to(&mut tally, &state.turns);
        }
        state.lost_samples += tally.lost;
        let mut cpus = online_cpus().unwrap_or_default();
        cpus.retain(|cpu| state.watches.iter().all(|watch| watch.cpu != *cpu));
        cpus
    }

    pub fn tally(&self) -> Tally {
        let state = &mut *self.state();
        let (lost, run) = (state.lost_samples, 0.0);
        let mut tally = Tally { lost, run };
        let resting = state.stand_in.iter_mut().flat_map(|it| &mut it.resting);
        for watch in state.watches.iter_mut().chain(resting) {
            watch.add_to(&mut tally, &state.turns);
        }
        tally
    }

    pub fn follow_threads(&self, threads: Vec<u32>, pid: u32, is_root: bool) -> Result<(), Error> {
        for thread in threads {
            let Err(error) = self.follow_thread(thread, false) else {
                continue;
            };
            match error.raw_os_error() {
                Some(libc::ESRCH) => {}
                Some(libc::EACCES) if is_root => return Err(Error::ForeignProcess(pid)),
                Some(libc::EACCES) => {
                    tracing::warn!("left out: {}", Error::ForeignProcess(pid));
                    break;
                }
                _ => return Err(explain(error, Scope::OwnProcesses)),
            }
        }
        Ok(())
    }

    /// An event that children inherit cannot have a ring unless it is bound to one CPU.
    fn follow_thread(&self, id: u32, from_exec: bool) -> io::Result<()> {
        let state = &mut *self.state();
        let cpus = Vec::from_iter(state.outputs.keys().copied());
        (cpus.into_iter())
            .try_for_each(|cpu| self.follow(Subject::Thread { id, from_exec }, cpu, state))
    }

    fn follow(&self, subject: Subject, cpu: usize, state: &mut State) -> io::Result<()> {
        let rests = state.stand_in.as_ref().is_some_and(StandIn::is_on);
        let watch = self.open(subject, cpu, state.is_running && !rests, state)?;
        match state.stand_in.as_mut().filter(|_| rests) {
            Some(stand_in) => stand_in.resting.push(watch),
            None => state.watches.push(watch),
        }
        Ok(())
    }

    fn open(
        &self,
        subject: Subject,
        cpu: usize,
        runs: bool,
        state: &mut State,
    ) -> io::Result<Watch> {
        let [samples, side_band] = &state.outputs[&cpu];
        let open = |event: &mut Builder<'_>, ring, is_on: bool| {
            let from_exec = matches!(
                subject,
                Subject::Thread {
                    from_exec: true,
                    ..
                }
            );
            let event = event.one_cpu(cpu).enable_on_exec(is_on && from_exec);
            let mut event = redirect(event.build()?, ring)?;
            if is_on && !from_exec {
                event.enable()?;
            }
            io::Result::Ok(event)
        };
        let aim = |event: &mut Builder<'_>| match subject {
            Subject::Cpu | Subject::StandIn => _ = event.any_pid(),
            Subject::Thread { id, .. } => _ = event.observe_pid(id as i32).inherit(true),
        };
        let mut event = match subject {
            Subject::StandIn => side_band::stamp(&mut Builder::new(Software::DUMMY)).clone(),
            _ => side_band::builder(),
        };
        aim(&mut event);
        let side_band = open(&mut event, side_band, true)?;
        let mut timers = Vec::new();
        for (turn, period) in state.turns.periods().iter().enumerate() {
            let mut timer = self.timer(*period);
            aim(&mut timer);
            if let Some(cgroup) = &self.cgroup {
                timer.observe_cgroup(cgroup);
            }
            let is_on = runs && turn == state.turns.current();
            timers.push(open(&mut timer, samples, is_on)?);
        }
        if let [first, second] = &timers[..] {
            state.first_timers.insert(second.id(), first.id());
        }
        Ok(Watch {
            cpu,
            subject,
            timers,
            side_band,
            age: side_band::Age::default(),
        })
    }

    fn timer<'a>(&self, period: Option<u64>) -> Builder<'a> {
        let mut timer = self.ticker.builder(period);
        side_band::stamp(&mut timer)
            .sample(record::FIELDS)
            .sample_regs_user(Registers::MASK)
            .sample_stack_user(self.stack_bytes)
            .exclude_callchain_user(true)
            .exclude_callchain_kernel(!self.features.kernel)
            .exclude_kernel(!self.features.kernel)
            // The counters of x86 refuse this flag.
            .exclude_idle(self.ticker.trigger.is_none());
        if let Some(mask) = record::LINK_MASK {
            // The library's method for this sets the user's registers.
            timer
                .sample(SampleFlag::REGS_INTR)
                .attrs_mut()
                .sample_regs_intr = mask;
        }
        // With a fixed period, this field would make the kernel sample each of its own events.
        if self.ticker.period.is_none() {
            timer.sample(SampleFlag::PERIOD);
        }
        if self.features.lost_counts {
            timer.read_format(ReadFormat::LOST);
        }
        timer
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch {
    fn add_to(&mut self, tally: &mut Tally, turns: &Turns) {
        for (turn, timer) in self.timers.iter_mut().enumerate() {
            let Ok(counts) = timer.read_full() else {
                continue;
            };
            tally.lost += counts.lost().unwrap_or(0) as f64 * turns.samples_per_tick(turn);
            if matches!(self.subject, Subject::Thread { .. }) {
                tally.run += turns.samples_in(counts.count());
            }
        }
    }
}

fn switch(watches: &mut [Watch], turn: usize, is_on: bool) {
    for timer in watches.iter_mut().map(|it| &mut it.timers[turn]) {
        // Only a timer whose CPU is gone refuses, and it has stopped already.
        let _ = if is_on {
            timer.enable()
        } else {
            timer.disable()
        };
    }
}

fn redirect(event: Counter, ring: &OwnedFd) -> io::Result<Counter> {
    let (own, ring) = (event.as_raw_fd(), ring.as_raw_fd());
    // SAFETY: both descriptors are open, and the request reads no memory.
    match unsafe { libc::ioctl(own, PERF_EVENT_IOC_SET_OUTPUT, ring) } {
        0 => Ok(event),
        _ => Err(io::Error::last_os_error()),
    }
}
