//! The JIT symbols of each process, and the advice when there are none.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::follower::Follower;
use super::process::Runtime;
use super::{JitProcess, dump, jvm, perf_map, symbol};
use crate::track::{AddressSpace, Deadline, MappedFile, procfs};

/// For all processes together; each gets an equal part, and never less than the minimum.
const MAX_BYTES: usize = 128 << 20;
const MIN_BYTES_PER_PROCESS: usize = 1 << 20;
/// A JVM stops its compilers while it writes its map.
const MIN_ATTACH_INTERVAL: Duration = Duration::from_secs(10);
const MAX_ADVISED_PROGRAMS: usize = 1024;

pub(crate) struct JitNames {
    may_attach: bool,
    by_process: HashMap<Arc<JitProcess>, Symbols>,
    deadline: Deadline,
    /// Each piece of advice is given once for each process name.
    advised: HashSet<(String, &'static str)>,
}

#[derive(Default)]
struct Symbols {
    uid: u32,
    dump_file: Option<Arc<MappedFile>>,
    perf_map: Follower,
    dump: Follower,
    last_attach: Option<Instant>,
    /// A JVM that ignores the request answers each signal with a thread dump.
    refuses_attach: bool,
}

impl JitNames {
    pub fn new(may_attach: bool) -> Self {
        Self {
            may_attach,
            by_process: HashMap::default(),
            deadline: Deadline::default(),
            advised: HashSet::default(),
        }
    }

    /// Reads what `process`, which runs as `uid`, has announced since the last time.
    pub fn update(&mut self, process: &Arc<JitProcess>, uid: u32, space: &AddressSpace) {
        let symbols = self.by_process.entry(Arc::clone(process)).or_default();
        symbols.uid = uid;
        if let Some(file) = space.files().find(|file| dump::is_dump(&file.module)) {
            symbols.dump_file = Some(Arc::clone(file));
        }
        self.read(process);
        if process.runtime
            == (Runtime::Jvm {
                keeps_frame_pointer: false,
            })
        {
            let advice = "can lose Java frames; start it with -XX:+PreserveFramePointer";
            self.advise(process, advice);
        }
    }

    /// Tries once more for a process with unnamed code, and else says which flag it lacks.
    pub fn insist(&mut self, process: &Arc<JitProcess>) {
        if self.may_attach && matches!(process.runtime, Runtime::Jvm { .. }) {
            self.attach(process);
        }
        self.read(process);
        if self
            .by_process
            .get(process)
            .is_some_and(|symbols| symbols.size_in_bytes() == 0)
        {
            let advice = match process.runtime {
                Runtime::Node => {
                    "has no names for its JavaScript; start it with --perf-basic-prof \
                     --interpreted-frames-native-stack"
                }
                Runtime::Jvm { .. } => {
                    "has no names for its Java code; run `jcmd PID Compiler.perfmap`, or start \
                     flamed with --jvm-attach"
                }
                Runtime::Other => {
                    "runs generated code without names; make its runtime write /tmp/perf-PID.map \
                     (.NET: DOTNET_PerfMapEnabled=1, Erlang: +JPperf true, Ruby: --yjit-perf)"
                }
            };
            self.advise(process, advice);
        }
    }

    /// The function at `address`, and the offset in it.
    pub fn get(&self, process: &JitProcess, address: u64) -> Option<(String, Option<u32>)> {
        let symbols = self.by_process.get(process)?;
        let (symbol, offset) =
            (symbols.dump.get(address)).or_else(|| symbols.perf_map.get(address))?;
        Some((symbol::readable(symbol), offset.try_into().ok()))
    }

    /// Forgets the processes that nothing else refers to any more.
    pub fn forget_ended(&mut self) {
        self.by_process
            .retain(|process, _| Arc::strong_count(process) > 1);
    }

    fn read(&mut self, process: &Arc<JitProcess>) {
        let max_bytes = (MAX_BYTES / self.by_process.len().max(1)).max(MIN_BYTES_PER_PROCESS);
        let Some(symbols) = self.by_process.get_mut(process) else {
            return;
        };
        let (owner, uid) = (Arc::clone(process), symbols.uid);
        let culprit = process.pid.into();
        if let Some(Some(file)) = self.deadline.run(culprit, move || owner.open_perf_map(uid)) {
            symbols.perf_map.update(
                file,
                perf_map::parse,
                max_bytes,
                (&mut self.deadline, culprit),
            );
        }
        let dump_file = symbols
            .dump_file
            .as_ref()
            .and_then(|file| file.open.as_ref());
        if let Some(file) = dump_file.and_then(|open| open.file.try_clone().ok()) {
            symbols
                .dump
                .update(file, dump::parse, max_bytes, (&mut self.deadline, culprit));
        }
    }

    fn attach(&mut self, process: &Arc<JitProcess>) {
        let Some(symbols) = self.by_process.get_mut(process) else {
            return;
        };
        let is_too_soon = symbols
            .last_attach
            .is_some_and(|at| at.elapsed() < MIN_ATTACH_INTERVAL);
        if symbols.refuses_attach || is_too_soon || procfs::has_ended(process.pid) {
            return;
        }
        symbols.last_attach = Some(Instant::now());
        let jvm = Arc::clone(process);
        let request = move || jvm::request_perf_map(&jvm);
        let outcome = self
            .deadline
            .run_within(jvm::TIME_LIMIT, process.pid.into(), request);
        if let Err(error) = outcome.unwrap_or_else(|| Err(std::io::ErrorKind::TimedOut.into())) {
            symbols.refuses_attach = true;
            tracing::warn!(
                "cannot ask the JVM with pid {} for its names: {error}",
                process.pid
            );
        }
    }

    fn advise(&mut self, process: &JitProcess, advice: &'static str) {
        let JitProcess { name, pid, .. } = process;
        if self.advised.len() < MAX_ADVISED_PROGRAMS && self.advised.insert((name.clone(), advice))
        {
            tracing::warn!("{name:?} (pid {pid}) {advice}");
        }
    }
}

impl Symbols {
    fn size_in_bytes(&self) -> usize {
        self.perf_map.size_in_bytes() + self.dump.size_in_bytes()
    }
}
