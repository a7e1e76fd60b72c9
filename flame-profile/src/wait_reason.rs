//! What a thread waits for, as its stack tells.

use crate::{Frame, FrameKind, KERNEL_SUFFIX, Profile, StackId};

/// What a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WaitReason {
    /// A mutex, a semaphore, a file's lock or a connection from a pool.
    Lock,
    /// A disk or a file system.
    Disk,
    /// A peer's answer, or room to send.
    Network,
    /// A full pipe, or anything else in the kernel that no signal interrupts.
    Kernel,
    /// The next period of its cgroup's CPU limit.
    CpuLimit,
    /// A free CPU.
    RunQueue,
    /// The lock that lets one thread at a time run Python or Ruby.
    InterpreterLock,
    /// The end of a sleep.
    Timer,
    /// A request, a job, a signal or a child; and whatever is not known.
    Work,
}

use WaitReason::{CpuLimit, Disk, InterpreterLock, Kernel, Lock, Network, RunQueue, Timer, Work};

/// The last frame of a thread that could have run.
pub const PREEMPTED: &str = "[preempted]";

const MARKERS: [(WaitReason, &str); 9] = [
    (Lock, "[waits for a lock]"),
    (Disk, "[waits for the disk]"),
    (Network, "[waits for the network]"),
    (Kernel, "[waits in the kernel]"),
    (CpuLimit, "[waits at its cgroup's CPU limit]"),
    (RunQueue, "[waits in the run queue]"),
    (InterpreterLock, "[waits for the interpreter lock]"),
    (Timer, "[waits for a timer]"),
    (Work, "[waits for work]"),
];

const FILE_SYSTEMS: [&str; 9] = [
    "blk_", "btrfs_", "ext4_", "f2fs_", "jbd2_", "nfs", "xfs_", "xlog_", "zfs_",
];

/// What the frames of a stack show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitEvidence {
    /// That reason.
    Of(WaitReason),
    /// A read from a socket, which may be for an answer or for the next request.
    Receiving,
}

impl WaitReason {
    /// The name of the frame that ends such a wait in a history.
    pub fn marker(self) -> &'static str {
        MARKERS[self as usize].1
    }

    /// The inverse of [`Self::marker`].
    pub fn of_marker(name: &str) -> Option<Self> {
        Some(MARKERS.iter().find(|it| it.1 == name)?.0)
    }

    /// What a table calls a wait in `function`, which for a stack without one is the marker.
    pub fn name_in(self, function: &str) -> String {
        match function == self.marker() {
            true => function.into(),
            false => format!("{function} {}", self.marker()),
        }
    }

    /// The words that follow "waits".
    pub fn phrase(self) -> &'static str {
        &self.marker()["[waits ".len()..self.marker().len() - 1]
    }

    /// Its name for scripts.
    pub fn name(self) -> &'static str {
        match self {
            Lock => "lock",
            Disk => "disk",
            Network => "network",
            Kernel => "kernel",
            CpuLimit => "cpu_limit",
            RunQueue => "run_queue",
            InterpreterLock => "interpreter_lock",
            Timer => "timer",
            Work => "work",
        }
    }

    /// Whether it is for others to finish computing, which more CPU time anywhere makes longer.
    pub fn is_for_a_turn(self) -> bool {
        matches!(self, RunQueue | InterpreterLock)
    }

    /// Whether the thread has nothing to do, so that the wait is never to blame.
    pub fn is_idle(self) -> bool {
        matches!(self, Timer | Work)
    }
}

impl Profile {
    /// That of a stack in any profile of waits.
    pub fn wait_reason(&self, stack: StackId) -> WaitReason {
        match self.wait_evidence(stack) {
            Some(WaitEvidence::Of(reason)) => reason,
            Some(WaitEvidence::Receiving) => Network,
            None => Work,
        }
    }

    /// A marker decides, and then the kernel's innermost function that tells. In user space the
    /// outermost does: a queue waits for work, though it does that with a lock.
    pub fn wait_evidence(&self, stack: StackId) -> Option<WaitEvidence> {
        let (mut found, mut has_met_script, mut is_after_condition) = (None, false, false);
        for frame in self.frames_leaf_first(stack).map(|it| self.frame(it)) {
            let text = self.name(frame.function);
            let marked = WaitReason::of_marker(text).or((text == PREEMPTED).then_some(RunQueue));
            if let Some(reason) = marked {
                return Some(WaitEvidence::Of(reason));
            }
            let (name, script) = self.name_and_script(frame);
            if frame.kind == FrameKind::Kernel || text.ends_with(KERNEL_SUFFIX) {
                match in_kernel(name.split('.').next().unwrap_or(name)) {
                    None => continue,
                    decisive => return decisive,
                }
            }
            // CPython has no other use for a condition variable.
            let is_cpython =
                ["python", "libpython"].map(|it| self.name(frame.module).starts_with(it));
            if name == "take_gil" || (is_after_condition && is_cpython.contains(&true)) {
                return Some(WaitEvidence::Of(InterpreterLock));
            }
            is_after_condition = name.ends_with("pthread_cond_timedwait")
                || name.ends_with("pthread_cond_timedwait64");
            let is_queue = self.name(frame.module).starts_with("_queue.");
            let of_wrapper = in_wrapper(name, script).filter(|_| !has_met_script);
            has_met_script |= !script.is_empty() || frame.kind == FrameKind::Interpreted;
            let own = in_user_space(name, script).or(is_queue.then_some(Work));
            found = own.or(of_wrapper).or(found);
        }
        found.map(WaitEvidence::Of)
    }

    /// Whether a frame is one of those by which threads wait, and so no place to blame.
    pub fn is_way_of_waiting(&self, frame: &Frame) -> bool {
        let (name, script) = self.name_and_script(frame);
        in_user_space(name, script).is_some()
            || in_wrapper(name, script) == Some(Lock)
            || name.contains("parking_lot")
    }

    /// The function without its arguments, and the name of its file if that is Python's.
    fn name_and_script(&self, frame: &Frame) -> (&str, &str) {
        let text = self.name(frame.function);
        let (name, rest) = text.split_once('(').unwrap_or((text, ""));
        let path = match self.name(frame.file) {
            "" => rest.split([':', ')']).next().unwrap_or_default(),
            path => path,
        };
        let file = path.rsplit('/').next().filter(|it| it.ends_with(".py"));
        let name = name.strip_suffix(KERNEL_SUFFIX).unwrap_or(name);
        (name.trim_end(), file.unwrap_or_default())
    }
}

fn in_kernel(name: &str) -> Option<WaitEvidence> {
    Some(WaitEvidence::Of(match name {
        "sk_wait_data" | "tcp_recvmsg" | "unix_stream_read_generic" => {
            return Some(WaitEvidence::Receiving);
        }
        "sk_stream_wait_memory"
        | "sock_alloc_send_pskb"
        | "unix_wait_for_peer"
        | "__inet_stream_connect"
        | "inet_stream_connect" => Network,
        "io_schedule"
        | "io_schedule_timeout"
        | "folio_wait_bit_common"
        | "folio_wait_writeback"
        | "wait_on_page_bit_common"
        | "submit_bio_wait"
        | "__wait_on_buffer"
        | "rq_qos_wait"
        | "balance_dirty_pages"
        | "do_fsync"
        | "vfs_fsync_range"
        | "ksys_sync"
        | "filemap_read"
        | "filemap_fault"
        | "do_swap_page"
        | "__iomap_dio_rw"
        | "blkdev_read_iter"
        | "blkdev_write_iter"
        | "blkdev_fsync"
        | "request_wait_answer" => Disk,
        "rwsem_down_read_slowpath"
        | "rwsem_down_write_slowpath"
        | "__mutex_lock"
        | "futex_lock_pi"
        | "locks_lock_inode_wait"
        | "fcntl_setlk"
        | "do_lock_file_wait"
        | "__do_sys_flock"
        | "__se_sys_flock" => Lock,
        "pipe_write" | "anon_pipe_write" => Kernel,
        "do_nanosleep" | "hrtimer_nanosleep" => Timer,
        _ if name.ends_with("_sys_flock") => Lock,
        _ if FILE_SYSTEMS.iter().any(|it| name.starts_with(it)) => Disk,
        _ => return None,
    }))
}

/// These run the user's code too, so they tell only where they are the innermost that is interpreted.
fn in_wrapper(name: &str, script: &str) -> Option<WaitReason> {
    match (name, script) {
        ("_worker", "thread.py") => Some(Work),
        (
            "Thread::Mutex#synchronize"
            | "Thread::Mutex#lock"
            | "Monitor#synchronize"
            | "Monitor#enter",
            _,
        ) => Some(Lock),
        _ => None,
    }
}

/// Only functions that call no code of the user's belong here.
fn in_user_space(name: &str, script: &str) -> Option<WaitReason> {
    let mut parts = name.rsplit([':', '.', '$']).filter(|it| !it.is_empty());
    let last = parts.next()?;
    let last = last.strip_prefix("__GI_").unwrap_or(last);
    let owner = parts.next().unwrap_or_default();
    Some(match (script, owner, last.trim_start_matches('_')) {
        ("threading.py", _, "acquire") | ("impl.py", "QueuePool", "do_get") => Lock,
        ("threading.py", _, "wait" | "join" | "wait_for_tstate_lock" | "shutdown") => Work,
        ("queue.py" | "queues.py", _, "get") => Work,
        (script, ..) if !script.is_empty() => return None,
        (_, "ConditionObject" | "CountDownLatch", _)
        | (_, "ObjectMonitor" | "Object" | "Condvar", "wait" | "wait0" | "wait_timeout") => Work,
        (_, "ObjectMonitor", "enter" | "EnterI" | "enter_internal")
        | (
            _,
            "AbstractQueuedSynchronizer" | "AbstractQueuedLongSynchronizer" | "Semaphore",
            "acquire",
        )
        | (_, "AbstractQueuedSynchronizer", "parkAndCheckInterrupt")
        | (_, "StampedLock", "acquireRead" | "acquireWrite")
        | (_, "HikariPool", "getConnection")
        | (_, "Mutex" | "RawMutex", "lock_contended" | "lock_slow" | "LockSlow")
        | (_, "RwLock", "read_contended" | "write_contended")
        | (_, "RawRwLock", "lock_shared_slow" | "lock_exclusive_slow") => Lock,
        (_, "Thread", "sleep") => Timer,
        (_, "", plain) => return in_c(plain),
        _ => return None,
    })
}

fn in_c(name: &str) -> Option<WaitReason> {
    Some(match name {
        "pthread_mutex_lock"
        | "pthread_mutex_timedlock"
        | "pthread_mutex_clocklock"
        | "lll_lock_wait"
        | "lll_lock_wait_private"
        | "pthread_rwlock_rdlock"
        | "pthread_rwlock_wrlock"
        | "flock"
        | "lockf"
        | "PyThread_acquire_lock"
        | "PyThread_acquire_lock_timed"
        | "PyMutex_LockTimed"
        | "rb_mutex_lock"
        | "LWLockAcquire"
        | "ProcSleep" => Lock,
        "pthread_cond_wait"
        | "pthread_cond_timedwait"
        | "pthread_cond_timedwait64"
        | "pthread_cond_clockwait"
        | "pthread_join"
        | "pthread_barrier_wait"
        | "vfork"
        | "posix_spawn"
        | "queue_SimpleQueue_get"
        | "queue_SimpleQueue_get_impl"
        | "JVM_MonitorWait" => Work,
        "nanosleep" | "clock_nanosleep" | "Kernel#sleep" => Timer,
        "fsync" | "fdatasync" | "msync" => Disk,
        "getaddrinfo" | "connect" => Network,
        "thread_sched_wait_running_turn" | "gvl_acquire_common" => InterpreterLock,
        _ if name.contains("monitorenter") || name.contains("complete_monitor_locking") => Lock,
        _ => return None,
    })
}
