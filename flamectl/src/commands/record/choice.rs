//! Which sampler records.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail};
use flame_sampler::{Backend, Error, Options, Sampler};

use super::recording::Recording;
use super::through_daemon;
use crate::daemon::{Address, Daemon};
use crate::terminal;
use crate::usage::Usage;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Choice {
    /// Walk stacks in the kernel, which needs root
    Ebpf,
    /// Have flamed take the samples
    Daemon,
    /// Copy stacks with plain perf events
    Perf,
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Ebpf => "eBPF",
            Self::Daemon => "the daemon",
            Self::Perf => "perf events",
        })
    }
}

/// What to record, whichever sampler does it.
pub struct RecordingPlan<'a> {
    pub options: Options,
    pub duration: Option<Duration>,
    pub command: &'a [OsString],
    pub address: &'a Address,
}

impl RecordingPlan<'_> {
    /// Starts the sampler that was asked for, or else the best that works, and says what it lacks.
    pub fn start(&self, asked_for: Option<Choice>) -> Result<(Recording, Choice)> {
        let is_remote = self.address.is_remote();
        let Some(choice) = asked_for.or(is_remote.then_some(Choice::Daemon)) else {
            return self.first_that_works();
        };
        let recording = match choice {
            Choice::Ebpf | Choice::Perf if is_remote => bail!(Usage(format!(
                "{choice} would sample this host; leave out --sampler or --connect"
            ))),
            Choice::Daemon if is_remote && !self.command.is_empty() => bail!(Usage(
                "a command would run on this host; with --connect use --pid, --cgroup or --all"
                    .into()
            )),
            Choice::Daemon => self.in_daemon(Daemon::connect(self.address)?)?,
            Choice::Ebpf => self.here(Backend::Ebpf)?,
            Choice::Perf => self.here(Backend::PerfEvents)?,
        };
        Ok((recording, choice))
    }

    fn first_that_works(&self) -> Result<(Recording, Choice)> {
        let no_ebpf = match self.here(Backend::Ebpf) {
            Err(error) if error.is_particular_to_ebpf() => error,
            started => return Ok((started?, Choice::Ebpf)),
        };
        // Many hosts have no daemon, which is not worth a line.
        match Daemon::connect(self.address).map(|daemon| self.in_daemon(daemon)) {
            Ok(Ok(recording)) => return Ok((recording, Choice::Daemon)),
            Ok(Err(error)) => terminal::note(format_args!("not using the daemon: {error:#}")),
            Err(_) => {}
        }
        let sampler = match sampler_with(Backend::PerfEvents, &self.options) {
            Err(Error::NeedsEbpf) => return Err(no_ebpf.into()),
            started => started?,
        };
        terminal::note(format_args!("falling back to perf events: {no_ebpf}"));
        Ok((announced(sampler), Choice::Perf))
    }

    fn here(&self, backend: Backend) -> Result<Recording, Error> {
        sampler_with(backend, &self.options).map(announced)
    }

    fn in_daemon(&self, daemon: Daemon) -> Result<Recording> {
        through_daemon::start(daemon, &self.options, self.duration, self.command)
    }
}

pub fn sampler_with(backend: Backend, options: &Options) -> Result<Sampler, Error> {
    let mut options = options.clone();
    options.backend = backend;
    Sampler::start(options)
}

fn announced(sampler: Sampler) -> Recording {
    if !sampler.sees_kernel() {
        terminal::note(WITHOUT_KERNEL);
    }
    Recording::Here(sampler)
}

pub const WITHOUT_KERNEL: &str = "time in the kernel is left out; to include it, run `sudo sysctl \
                                  kernel.perf_event_paranoid=1`, or run as root (with sudo)";
