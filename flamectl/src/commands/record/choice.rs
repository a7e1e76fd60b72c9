//! Which sampler records.

use std::fmt;

use flame_sampler::{Backend, Error, Options, Sampler};

use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Choice {
    /// Walk stacks in the kernel, which needs root
    Ebpf,
    /// Copy stacks with plain perf events
    Perf,
}

impl Choice {
    pub fn start(self, options: &Options) -> Result<Sampler, Error> {
        let mut options = options.clone();
        options.backend = match self {
            Self::Ebpf => Backend::Ebpf,
            Self::Perf => Backend::PerfEvents,
        };
        Sampler::start(options)
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Ebpf => "eBPF",
            Self::Perf => "perf events",
        })
    }
}

/// Starts the sampler that was asked for, or else the best that works, and says what it lacks.
pub fn start(asked_for: Option<Choice>, options: Options) -> Result<(Sampler, Choice), Error> {
    let first = asked_for.unwrap_or(Choice::Ebpf);
    let (sampler, choice) = match first.start(&options) {
        Err(error) if asked_for.is_none() && error.is_particular_to_ebpf() => {
            let sampler = Choice::Perf.start(&options)?;
            terminal::note(format_args!("falling back to perf events: {error}"));
            (sampler, Choice::Perf)
        }
        started => (started?, first),
    };
    if !sampler.sees_kernel() {
        terminal::note(WITHOUT_KERNEL);
    }
    Ok((sampler, choice))
}

pub const WITHOUT_KERNEL: &str = "time in the kernel is left out; to include it, run `sudo sysctl \
                                  kernel.perf_event_paranoid=1`, or run as root (with sudo)";
