//! Sizing the maps and loading the embedded programs.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use aya::maps::{Map, MapError};
use aya::programs::{PerfEvent, ProgramError, ProgramFd, RawTracePoint};
use aya::{Ebpf, EbpfLoader, VerifierLogLevel};
use aya_log::EbpfLogger;
use flame_ebpf::{BLOCK_BYTES, Settings};

use super::counts::CountTables;
use super::records::Records;
use super::shared::Shared;
use super::timers::Timers;
use super::{Arena, Cpus, Feed, Members, ProcessMap, btf};
use crate::track::cgroups::CgroupPaths;
use crate::{Error, Options, Target};

/// Built by `cargo xtask ebpf`.
static OBJECT: &[u8] = aya::include_bytes_aligned!("../../object/flame-ebpf.o");

/// The budget for unwind tables. libc takes 0.12 MiB of it.
const TABLE_BYTES: usize = 24 << 20;
/// The kernel's `PID_MAX_LIMIT`.
const MAX_PIDS: usize = 1 << 22;

pub(crate) struct Loaded {
    pub feed: Feed,
    pub tables: TableMaps,
    /// Present when only a process tree is sampled.
    pub members: Option<Arc<Members>>,
}

/// What the kernel walks with.
pub(crate) struct TableMaps {
    pub arena: Arena,
    pub processes: Arc<ProcessMap>,
}

impl TableMaps {
    /// For walks in user space alone.
    pub fn without_kernel() -> Result<Self, Error> {
        Ok(Self {
            arena: Arena::new(Shared::private(TABLE_BYTES / 4)?, None, 0),
            processes: Arc::default(),
        })
    }
}

struct Sizes {
    cpus: usize,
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
        Ok(Self {
            cpus,
            count_slots: (2 * samples_per_flip).next_power_of_two().max(64),
            ring_bytes: (cpus * options.hz as usize * 4096)
                .next_power_of_two()
                .clamp(2 << 20, 32 << 20),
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
    let settings = Settings {
        hash_seed: random(0),
        cgroup_id: cgroup_id.unwrap_or(0),
        ring_bytes: sizes.ring_bytes as u64,
        pid_namespace: namespace
            .map_err(Error::during("find the PID namespace"))?
            .ino() as u32,
        members_only: u32::from(sizes.member_bytes > 0),
        count_slots: sizes.count_slots as u32,
        offsets: btf::kernel_offsets()?,
    };
    let count_slots = sizes.cpus * 2 * sizes.count_slots;
    let mut ebpf = EbpfLoader::new()
        .btf(None)
        // A trace of every instruction takes seconds to write, and only when loading has failed.
        .verifier_log_level(VerifierLogLevel::STATS)
        .override_global("SETTINGS", bytemuck::bytes_of(&settings), true)
        .map_max_entries("CPUS", sizes.cpus as u32)
        .map_max_entries("SCRATCH", sizes.cpus as u32)
        .map_max_entries("COUNTS", count_slots as u32)
        .map_max_entries("RECORDS", sizes.ring_bytes as u32)
        .map_max_entries("PROCESSES", sizes.processes as u32)
        .map_max_entries("TABLES", (TABLE_BYTES / BLOCK_BYTES) as u32)
        .map_max_entries("MEMBERS", (sizes.member_bytes / BLOCK_BYTES).max(1) as u32)
        .load(OBJECT)
        .map_err(Error::during("create the BPF maps"))?;

    let timer = load_timer(&mut ebpf).map_err(Error::during("load the sampling program"))?;
    let mut members = None;
    if sizes.member_bytes > 0 {
        follow_forks(&mut ebpf).map_err(Error::during("attach to the scheduler's tracepoints"))?;
        members = Some(Arc::new(Members(Shared::map(
            &ebpf,
            "MEMBERS",
            sizes.member_bytes,
        )?)));
    }
    let cpus = Arc::new(Cpus(Shared::map(&ebpf, "CPUS", sizes.cpus)?));
    let table_words = Shared::map(&ebpf, "TABLES", TABLE_BYTES / 4)?;
    let tables = TableMaps {
        arena: Arena::new(table_words, Some(Arc::clone(&cpus)), random(1) as u32),
        processes: Arc::new(ProcessMap::new(take_map(&mut ebpf, "PROCESSES"))),
    };
    let feed = Feed {
        timers: Timers::open(timer, options.period())?,
        records: Records::new(take_map(&mut ebpf, "RECORDS"), sizes.cpus),
        counts: CountTables::new(Shared::map(&ebpf, "COUNTS", count_slots)?),
        cpus,
        diagnostics: EbpfLogger::init(&mut ebpf).map_err(Error::during("read the BPF log"))?,
        cgroups: CgroupPaths::new(),
        lost_reported: 0,
        _programs: ebpf,
    };
    Ok(Loaded {
        feed,
        tables,
        members,
    })
}

fn load_timer(ebpf: &mut Ebpf) -> Result<ProgramFd, ProgramError> {
    let program: &mut PerfEvent = program(ebpf, "on_timer").try_into()?;
    program.load()?;
    Ok(program.fd()?.try_clone()?)
}

fn follow_forks(ebpf: &mut Ebpf) -> Result<(), ProgramError> {
    for (name, tracepoint) in [
        ("on_fork", "sched_process_fork"),
        ("on_exec", "sched_process_exec"),
    ] {
        let program: &mut RawTracePoint = program(ebpf, name).try_into()?;
        program.load()?;
        program.attach(tracepoint)?;
    }
    Ok(())
}

fn program<'a>(ebpf: &'a mut Ebpf, name: &str) -> &'a mut aya::programs::Program {
    ebpf.program_mut(name)
        .expect("the embedded object has this program")
}

fn take_map<T: TryFrom<Map, Error = MapError>>(ebpf: &mut Ebpf, name: &str) -> T {
    let map = ebpf
        .take_map(name)
        .expect("the embedded object has this map");
    map.try_into()
        .expect("the embedded object shares its layouts with this crate")
}
