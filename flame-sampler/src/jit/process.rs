//! What must be learnt about a process with a JIT while it is still alive.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use flame_ebpf::Task;
use rustix::fs::Stat;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::track::{AddressSpace, Claim, FileTime, Root, procfs};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runtime {
    Jvm { keeps_frame_pointer: bool },
    Other,
}

pub(crate) struct JitProcess {
    /// As it was first sampled.
    pub task: Task,
    /// The pid that the process knows itself by, which is in the names of its files.
    pub(super) own_pid: u32,
    /// Its `/tmp`, which a container's root no longer leads to once its mounts are gone.
    pub(super) temporary_folder: Option<Root>,
    pub(super) pidfd: Option<OwnedFd>,
    pub(super) runtime: Runtime,
    /// Whether we know its runtime, which then needs no perf map.
    is_known: AtomicBool,
    /// In monotonic nanoseconds. It is 0 until its main thread exits.
    alive_until: AtomicU64,
    _descriptors: Claim,
}

impl JitProcess {
    pub fn inspect(task: &Task, space: &AddressSpace, claim: Claim) -> Self {
        let pid = task.pid;
        let pids = procfs::status_field(pid, "NSpid:").unwrap_or_default();
        Self {
            task: *task,
            own_pid: pids
                .rsplit('\t')
                .next()
                .and_then(|pid| pid.parse().ok())
                .unwrap_or(pid),
            temporary_folder: Root::of_process(pid).and_then(|root| root.folder("/tmp".as_ref())),
            pidfd: Pid::from_raw(pid as i32)
                .and_then(|it| pidfd_open(it, PidfdFlags::empty()).ok()),
            runtime: runtime_of(pid, space),
            is_known: AtomicBool::new(false),
            alive_until: AtomicU64::new(0),
            _descriptors: claim,
        }
    }

    pub fn note_known(&self, is_known: bool) {
        self.is_known.store(is_known, Relaxed);
    }

    pub fn is_known(&self) -> bool {
        self.is_known.load(Relaxed)
    }

    /// Whether a walk by frame pointers can pass over frames of its generated code.
    pub fn may_lose_frames(&self) -> bool {
        matches!(self.runtime, Runtime::Jvm { keeps_frame_pointer } if !keeps_frame_pointer)
    }

    pub fn note_alive_until(&self, time: u64) {
        self.alive_until.store(time, Relaxed);
    }

    /// Anyone can make a file in `/tmp`, so the map must be `uid`'s, no link, and not that of an
    /// earlier or later process with this pid, as each start of a container is.
    pub(super) fn open_perf_map(&self, uid: u32) -> Option<File> {
        let is_its_own = |stat: &Stat| {
            let written = FileTime::new(stat.st_mtime, stat.st_mtime_nsec as u32);
            let ended = self.alive_until.load(Relaxed);
            let is_later =
                ended != 0 && written.is_after(ended) && procfs::has_ended(self.task.pid);
            stat.st_uid == uid && !written.is_before(self.task.start_time) && !is_later
        };
        let path = format!("perf-{}.map", self.own_pid);
        self.temporary_folder
            .as_ref()?
            .open_unless_link(path.as_ref(), is_its_own)
    }
}

fn runtime_of(pid: u32, space: &AddressSpace) -> Runtime {
    if space.files().any(|file| &*file.module == "libjvm.so") {
        let mentions_flag = |file| {
            let words = std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            String::from_utf8_lossy(&words).contains("+PreserveFramePointer")
        };
        Runtime::Jvm {
            keeps_frame_pointer: ["cmdline", "environ"].into_iter().any(mentions_flag),
        }
    } else {
        Runtime::Other
    }
}

/// There is one value for each process, and pids are reused, so its address is its identity.
impl PartialEq for JitProcess {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for JitProcess {}

impl Hash for JitProcess {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
