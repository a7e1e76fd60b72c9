//! What to sample, and how.

use std::path::PathBuf;
use std::time::Duration;

/// The highest sampling rate.
pub const MAX_HZ: u32 = 10_000;

/// The processes to sample. Only those visible in the sampler's PID namespace ever are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Every process, and the kernel's threads.
    All,
    /// A process with its threads and its descendants, present and future.
    Process(u32),
    /// A version 2 cgroup and those below it: a folder of the cgroup file system, or a path as
    /// `/proc/PID/cgroup` shows it.
    Cgroup(PathBuf),
    /// The commands started with [`Sampler::spawn`](crate::Sampler::spawn), and their descendants.
    Spawned,
}

/// How samples are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Walks and counts stacks in the kernel. It needs privileges.
    Ebpf,
    /// Copies up to 64 KiB of each stack, and walks it in this process. Where the kernel allows it,
    /// it samples a user's own processes without privileges.
    PerfEvents,
}

/// The settings of a [`Sampler`](crate::Sampler).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The processes to sample.
    pub target: Target,
    /// How samples are taken; [`Backend::Ebpf`] at first.
    pub backend: Backend,
    /// Samples a second on each CPU, from 1 to [`MAX_HZ`].
    pub hz: u32,
    /// Whether to read DWARF for inlined frames, files and lines, which costs memory.
    pub source_lines: bool,
    /// Whether frames keep their offset in the function, which makes most stacks distinct.
    pub offsets: bool,
    /// Whether to ask running JVMs for the names of their code, which sends each one SIGQUIT.
    pub jvm_attach: bool,
}

impl Options {
    /// Options for function names alone.
    pub fn new(target: Target, hz: u32) -> Self {
        Self {
            target,
            backend: Backend::Ebpf,
            hz,
            source_lines: false,
            offsets: false,
            jvm_attach: false,
        }
    }

    /// The CPU time that one sample stands for.
    pub(crate) fn period(&self) -> Duration {
        Duration::from_secs(1) / self.hz
    }

    /// How often the count tables are drained.
    pub(crate) fn flip_interval(&self) -> Duration {
        (self.period() * 256).min(Duration::from_secs(1))
    }
}
