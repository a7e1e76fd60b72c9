//! The probes on the allocators of the target processes. Each is bound to one process, so that no
//! other ever meets a breakpoint.

use std::num::NonZeroU32;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use aya::programs::ProgramError;
use aya::programs::uprobe::UProbeLink;
use foldhash::{HashMap, HashSet};

use super::Programs;
use crate::Error;
use crate::parser::{Allocator, Parser};
use crate::track::{FileKey, MappedFile, procfs};

/// Removing a probe waits for every CPU, so each process makes the recording slower to end.
pub(crate) const MAX_PROCESSES: usize = 32;

/// What the prober's thread is told.
pub(crate) enum ProbeCommand {
    /// The process has mapped these files, and may be using them already.
    CatchUp(u32, Vec<Arc<MappedFile>>),
    /// Probes these files ahead of their use, and answers whether any has an allocator.
    Cover(u32, Vec<Arc<MappedFile>>, mpsc::Sender<Result<bool, Error>>),
    /// Asks for the dynamic linker of an executable.
    Linker(Arc<MappedFile>, mpsc::Sender<Option<Vec<u8>>>),
    /// The process should have had probes, and got none.
    Missed(u32),
    Ended(u32),
}

pub(crate) struct Prober {
    programs: Arc<Programs>,
    parser: Parser,
    allocators: HashMap<FileKey, Allocator>,
    /// By pid, then by the file's device and inode.
    links: HashMap<u32, HashMap<(u64, u64), Vec<UProbeLink>>>,
    /// Processes whose first allocations, or all of them, went unseen.
    late: HashSet<u32>,
    missed: HashSet<u32>,
}

impl Prober {
    pub fn new(programs: Arc<Programs>) -> Self {
        Self {
            programs,
            parser: Parser::start(),
            allocators: HashMap::default(),
            links: HashMap::default(),
            late: HashSet::default(),
            missed: HashSet::default(),
        }
    }

    /// Returns when nobody can send orders any more, with every probe removed.
    pub fn run(mut self, orders: &mpsc::Receiver<ProbeCommand>) {
        let retiring = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            let (retire, retired) = mpsc::channel();
            scope.spawn(|| {
                for links in retired {
                    remove(links);
                    retiring.fetch_sub(1, Relaxed);
                }
            });
            let retire = |files: HashMap<_, Vec<_>>| {
                retiring.fetch_add(1, Relaxed);
                let _ = retire.send(files.into_values().flatten().collect());
            };
            for order in orders {
                match order {
                    ProbeCommand::CatchUp(pid, files) => {
                        self.catch_up(pid, &files, retiring.load(Relaxed))
                    }
                    ProbeCommand::Cover(pid, files, reply) => {
                        let covered = self.cover(pid, &files).map(|probes| probes > 0);
                        let _ = reply.send(covered.map_err(Error::during("probe the allocator")));
                    }
                    ProbeCommand::Linker(file, reply) => {
                        let _ = reply.send(self.allocator_in(&file).linker.clone());
                    }
                    ProbeCommand::Missed(pid) => self.missed.extend([pid]),
                    ProbeCommand::Ended(pid) => {
                        self.links.remove(&pid).into_iter().for_each(retire)
                    }
                }
            }
            self.report();
            self.links.drain().for_each(|(_, files)| retire(files));
        });
    }

    fn catch_up(&mut self, pid: u32, files: &[Arc<MappedFile>], retiring: usize) {
        let is_new = !self.links.contains_key(&pid);
        if is_new && (self.links.len() + retiring >= MAX_PROCESSES || procfs::has_ended(pid)) {
            self.missed
                .extend((!self.late.contains(&pid)).then_some(pid));
            return;
        }
        match self.cover(pid, files) {
            Ok(0) => {}
            Ok(_) => {
                self.missed.remove(&pid);
                self.late.insert(pid);
            }
            Err(error) => {
                tracing::debug!("cannot probe process {pid}: {error}");
                self.missed.insert(pid);
            }
        }
    }

    /// The number of new probes.
    fn cover(&mut self, pid: u32, files: &[Arc<MappedFile>]) -> Result<usize, ProgramError> {
        let mut added = 0;
        for file in files {
            let probes = self.allocator_in(file).probes.clone();
            // Another offset in a file that has changed since would corrupt the program.
            let open = file.unchanged().filter(|_| !probes.is_empty());
            let (Some(open), Some(target)) = (open, NonZeroU32::new(pid)) else {
                continue;
            };
            let metadata = open.file.metadata()?;
            let known = self.links.entry(pid).or_default();
            let links = known.entry((metadata.dev(), metadata.ino())).or_default();
            if links.is_empty() {
                for (offset, kind) in probes {
                    links.push(self.programs.probe(target, (&open.file, offset.0), kind)?);
                }
                added += links.len();
            }
        }
        Ok(added)
    }

    fn allocator_in(&mut self, file: &MappedFile) -> &Allocator {
        let entry = self.allocators.entry(file.key);
        entry.or_insert_with(|| self.parser.allocator(file).unwrap_or_default())
    }

    fn report(&self) {
        if !self.late.is_empty() {
            tracing::warn!(
                "processes whose first allocations are missing, as they were probed only after a \
                 fork or after loading an allocator: {}; for all of them, record the program itself",
                self.late.len()
            );
        }
        if !self.missed.is_empty() {
            tracing::warn!(
                "child processes that are missing, as they ended too soon, could not be probed or \
                 {MAX_PROCESSES} others had probes: {}; record the one that matters by itself",
                self.missed.len()
            );
        }
    }
}

/// The kernel's waits for the other CPUs can overlap in part.
fn remove(links: Vec<UProbeLink>) {
    const AT_ONCE: usize = 64;
    let mut links = links.into_iter().peekable();
    while links.peek().is_some() {
        std::thread::scope(|scope| {
            for link in links.by_ref().take(AT_ONCE) {
                // Without a thread, the link is dropped here.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || drop(link));
            }
        });
    }
}
