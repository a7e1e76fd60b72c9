//! Sizing the maps and loading the embedded programs.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use aya::maps::{Map, MapError};
use aya::programs::ProgramFd;
use aya::{Ebpf, EbpfLoader, VerifierLogLevel};
use aya_log::EbpfLogger;
use flame_ebpf::{BLOCK_BYTES, SPARE_LANES, SURVEY_LANES, SURVEY_SLOTS, Settings};
use flame_unwind::arch::aarch64::registers::address_mask;

use super::control::Controls;
use super::counts::CountTables;
use super::programs::{ON_FAULT, SLEEPERS, SURVEY};
use super::records::Records;
use super::segments::Segments;
use super::shared::Shared;
use super::sleeper_scan::SleeperScan;
use super::surveyor::Surveyor;
use super::throttling::Throttling;
use super::ticks::Ticks;
use super::timers::Timers;
use super::{
    Arena, Cpus, Feed, KernelSymbols, Members, ProcessMap, ProgramMap, Programs, Unwinders, btf,
    online_cpus,
};
use crate::perf::Ticker;
use crate::track::cgroups::CgroupPaths;
use crate::{Error, Mode, Options, Survey, Target};

/// Built by `cargo xtask ebpf`.
#[cfg(target_arch = "aarch64")]
static OBJECT: &[u8] = aya::include_bytes_aligned!("../../object/aarch64.o");
#[cfg(not(target_arch = "aarch64"))]
static OBJECT: &[u8] = aya::include_bytes_aligned!("../../object/x86_64.o");

/// The kernel's `PID_MAX_LIMIT`.
const MAX_PIDS: usize = 1 << 22;
/// Those that can wait at once, after which waits count as lost, or be inside an allocator.
pub(super) const MAX_THREADS: u32 = 32_768;
/// The walks that each of the survey's budgets allows in each of its intervals.
const SURVEY_WALKS_PER_CPU: u32 = 2;
const SURVEY_WALKS: std::ops::RangeInclusive<u32> = 6..=32;

pub(crate) struct Loaded {
    pub feed: Feed,
    pub tables: TableMaps,
    /// Present when only a process tree is sampled.
    pub members: Option<Arc<Members>>,
    pub programs: Arc<Programs>,
    /// Absent also if this kernel cannot do it.
    pub survey: Option<Survey>,
}

/// What the kernel walks with, and what it can name.
pub(crate) struct TableMaps {
    pub arena: Arena,
    pub processes: Arc<ProcessMap>,
    pub programs: ProgramMap,
    pub unwinders: Unwinders,
    pub symbols: Option<KernelSymbols>,
}

impl TableMaps {
    /// For walks in user space alone.
    pub fn without_kernel() -> Result<Self, Error> {
        Ok(Self {
            arena: Arena::new(Segments::new(None)?, None, 0),
            processes: Arc::default(),
            programs: ProgramMap(None),
            unwinders: Unwinders::default(),
            symbols: None,
        })
    }
}

struct Sizes {
    cpus: usize,
    lanes: usize,
    count_slots: usize,
    ring_bytes: usize,
    processes: usize,
    member_bytes: usize,
}

impl Sizes {
    fn new(options: &Options) -> Result<Self, Error> {
        let cpus = aya::util::nr_cpus().map_err(|(_, error)| Error::during("count CPUs")(error))?;
        let samples_per_flip = options.flip_interval().div_duration_f64(options.period()) as usize;
        let is_tree = matches!(options.target, Target::Process(_) | Target::Spawned);
        let (count_slots, ring_bytes) = match (options.mode, options.walk_budget) {
            (Mode::Cpu, _) => (
                2 * samples_per_flip,
                (cpus * options.hz as usize * 4096).min(32 << 20),
            ),
            // Nothing bounds the rate of the others, and a program's start is a burst of them.
            (Mode::Alloc { .. }, _) => (1024, 128 << 20),
            (_, Some(budget)) => (512, (budget.get() as usize * 8192).clamp(4 << 20, 32 << 20)),
            (_, None) => (2048, 32 << 20),
        };
        let spare_lanes = match options.mode {
            Mode::Alloc { .. } => SPARE_LANES as usize,
            _ if options.survey().is_some() => SURVEY_LANES as usize,
            mode => mode.has_waits().into(),
        };
        Ok(Self {
            cpus,
            lanes: cpus + spare_lanes,
            count_slots: count_slots.next_power_of_two().max(64),
            ring_bytes: ring_bytes.next_power_of_two().max(2 << 20),
            // An LRU map sets up to 128 free entries aside for each CPU that updates it.
            processes: 1024 + 128 * cpus.min(16),
            member_bytes: if is_tree { MAX_PIDS } else { 0 },
        })
    }
}

pub(crate) fn load(options: &Options, cgroup_id: Option<u64>) -> Result<Loaded, Error> {
    let sizes = Sizes::new(options)?;
    let namespace = std::fs::metadata("/proc/self/ns/pid");
    let random = |salt: u8| RandomState::new().hash_one(salt);
    let ticker = Ticker::of(options);
    let is_tree = sizes.member_bytes > 0;
    let threads_if = |is_used| if is_used { MAX_THREADS } else { 1 };
    let wanted = options.survey();
    let btf::KernelTypes {
        offsets,
        survey: survey_offsets,
        task_iterator,
    } = btf::read(wanted.is_some() || options.mode.has_waits())?;
    let online = online_cpus().map_err(Error::during("list the CPUs"))?.len();
    let walks =
        (SURVEY_WALKS_PER_CPU * online as u32).clamp(*SURVEY_WALKS.start(), *SURVEY_WALKS.end());
    let slots_if = |is_used| if is_used { SURVEY_SLOTS } else { 1 };
    let settings = Settings {
        hash_seed: random(0),
        cgroup_id: cgroup_id.unwrap_or(0),
        page_bits: rustix::param::page_size().ilog2().into(),
        // The kernel puts that name at the top of the address space.
        address_mask: address_mask(rustix::param::linux_execfn().as_ptr() as u64),
        ring_bytes: sizes.ring_bytes as u64,
        walk_cost_nanoseconds: (options.walk_budget)
            .map_or(0, |it| 1_000_000_000 / u64::from(it.get())),
        survey_cost_nanoseconds: wanted.map_or(0, |it| (it.interval / walks).as_nanos() as u64),
        sample_worth: ticker.period.unwrap_or(0),
        sample_bytes: match options.mode {
            Mode::Alloc { sample_bytes } => sample_bytes.into(),
            _ => 0,
        },
        budget_covers_ticks: ticker.trigger.is_some().into(),
        is_precise: ticker.is_precise().into(),
        // A recording ends with a count of its losses.
        logs_overflows: (!is_tree).into(),
        is_unhurried: options.is_unhurried().into(),
        sends_notes: options.needs_notes().into(),
        cpus: sizes.cpus as u32,
        pid_namespace: namespace
            .map_err(Error::during("find the PID namespace"))?
            .ino() as u32,
        members_only: is_tree.into(),
        count_slots: sizes.count_slots as u32,
        surveys_waits: wanted.is_some_and(|it| it.waits).into(),
        own_pid: std::process::id(),
        survey: survey_offsets.as_ref().copied().unwrap_or_default(),
        offsets,
    };
    let count_slots = sizes.lanes * 2 * sizes.count_slots;
    let mut ebpf = EbpfLoader::new()
        .btf(None)
        // A trace of every instruction takes seconds to write, and only when loading has failed.
        .verifier_log_level(VerifierLogLevel::STATS)
        .override_global("SETTINGS", bytemuck::bytes_of(&settings), true)
        .map_max_entries("CPUS", sizes.lanes as u32)
        .map_max_entries("PACES", sizes.cpus as u32)
        .map_max_entries("SCRATCH", sizes.lanes as u32)
        .map_max_entries("COUNTS", count_slots as u32)
        .map_max_entries("RECORDS", sizes.ring_bytes as u32)
        .map_max_entries("PROCESSES", sizes.processes as u32)
        .map_max_entries("PROGRAMS", sizes.processes as u32 / 2)
        .map_max_entries("MEMBERS", (sizes.member_bytes / BLOCK_BYTES).max(1) as u32)
        .map_max_entries("WAITING", threads_if(options.mode.has_waits()))
        .map_max_entries("CALLS", threads_if(options.mode.is_alloc()))
        .map_max_entries("WAITS_SEEN", slots_if(wanted.is_some_and(|it| it.waits)))
        .map_max_entries("CLAIMED", slots_if(wanted.is_some_and(|it| it.memory)))
        .load(OBJECT)
        .map_err(Error::during("create the BPF maps"))?;

    let mut members = None;
    if is_tree {
        members = Some(Arc::new(Members(Shared::map(
            &ebpf,
            "MEMBERS",
            sizes.member_bytes,
        )?)));
    }
    let awaited = wanted.map_or(sizes.lanes, |_| sizes.cpus);
    let cpus = Arc::new(Cpus::new(Shared::map(&ebpf, "CPUS", sizes.lanes)?, awaited));
    let segments = Segments::new(Some(take_map(&mut ebpf, "TABLES")))?;
    let arena = Arena::new(segments, Some(Arc::clone(&cpus)), random(1) as u32);
    let processes = Arc::new(ProcessMap::new(take_map(&mut ebpf, "PROCESSES")));
    let program_map = ProgramMap(Some(take_map(&mut ebpf, "PROGRAMS")));
    let symbol_text = Shared::map(&ebpf, "SYMBOL", 1)?;
    let amount = ticker.period.filter(|_| !options.needs_notes());
    let records = Records::new(
        take_map(&mut ebpf, "RECORDS"),
        sizes.ring_bytes,
        sizes.lanes,
        amount,
    );
    let counts = CountTables::new(Shared::map(&ebpf, "COUNTS", count_slots)?);
    let controls = Arc::new(Controls(Shared::map(&ebpf, "CONTROL", 1)?));
    let paces = Shared::map(&ebpf, "PACES", sizes.cpus)?;
    let waiting = (options.mode.has_waits()).then(|| take_map(&mut ebpf, "WAITING"));
    let diagnostics = EbpfLogger::init(&mut ebpf).map_err(Error::during("read the BPF log"))?;
    let slot = take_map(&mut ebpf, "WITH_UNWINDERS");
    let programs = Arc::new(Programs::new(ebpf, task_iterator));
    let timer = load_programs(&programs, options.mode, is_tree)?;
    let survey = wanted.and_then(|survey| {
        let loaded = survey_offsets.and_then(|_| load_survey(&programs, survey));
        let warn = |error: &Error| tracing::warn!("waits and memory are not kept: {error}");
        loaded.inspect_err(warn).ok().map(|()| survey)
    });
    let surveyor =
        survey.map(|it| Surveyor::new(it, online, Arc::clone(&programs), Arc::clone(&controls)));
    let ticks = timer.map(|program| Ticks {
        program,
        ticker,
        paces,
    });
    let tables = TableMaps {
        arena,
        processes,
        programs: program_map,
        unwinders: match ticks {
            Some(_) => Unwinders::new(Arc::clone(&programs), slot, !options.is_always_on),
            None => Unwinders::default(),
        },
        symbols: KernelSymbols::load(&programs, symbol_text),
    };
    let feed = Feed {
        timers: Timers::open(ticks, options.is_unhurried())?,
        records,
        counts,
        cpus,
        diagnostics,
        cgroups: CgroupPaths::new(),
        lost_reported: 0,
        throttling: Throttling::default(),
        controls,
        surveyor,
        programs: Arc::clone(&programs),
        look: SleeperScan::Idle,
        stuck_looks: 0,
        waiting,
    };
    Ok(Loaded {
        feed,
        tables,
        members,
        programs,
        survey,
    })
}

/// Returns the timer's program, if the mode has one.
fn load_programs(
    programs: &Programs,
    mode: Mode,
    is_tree: bool,
) -> Result<Option<ProgramFd>, Error> {
    let attach = |name, tracepoint| {
        let attached = programs.attach(name, &[tracepoint]);
        attached.map_err(Error::during("attach to the scheduler's tracepoints"))
    };
    if is_tree {
        attach("on_fork", "sched_process_fork")?;
        attach("on_exec", "sched_process_exec")?;
    }
    if mode.has_waits() {
        attach("on_switch", "sched_switch")?;
        if let Err(error) = programs.load_iterator(SLEEPERS) {
            let error = Error::during("load the task iterator, which needs Linux 5.18")(error);
            tracing::warn!("{error}");
        }
    }
    if mode.is_alloc() {
        (programs.load_probes()).map_err(Error::during("load the allocator's probes"))?;
    }
    let timer = mode
        .has_ticks()
        .then(|| programs.load_timer("on_timer"))
        .transpose();
    timer.map_err(Error::during("load the sampling program"))
}

fn load_survey(programs: &Programs, survey: Survey) -> Result<(), Error> {
    let loaded = programs.load_iterator(SURVEY);
    loaded.map_err(Error::during(
        "load the task iterator, which needs Linux 5.18",
    ))?;
    if survey.memory {
        let exits = programs.attach("on_exit", &["sched_process_exit"]);
        exits.map_err(Error::during("attach to the scheduler's tracepoints"))?;
        if let Err(error) = programs.attach_to_faults(ON_FAULT) {
            let error = Error::during("attach to page faults")(error);
            tracing::warn!("memory is kept by process, without stacks: {error}");
        }
    }
    Ok(())
}

fn take_map<T: TryFrom<Map, Error = MapError>>(ebpf: &mut Ebpf, name: &str) -> T {
    let map = ebpf
        .take_map(name)
        .expect("the embedded object has this map");
    map.try_into()
        .expect("the embedded object shares its layouts with this crate")
}
