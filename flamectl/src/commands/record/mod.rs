//! `flamectl record`.

pub(super) mod choice;
mod interrupt;
mod measure;
mod progress;
mod recording;
mod subject;
mod summary;
mod through_daemon;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use choice::{Choice, RecordingPlan};
use flame_profile::formats::pprof;
use flame_profile::{Profile, View};
use flame_sampler::Target;
use interrupt::Interrupt;
use measure::MeasureArgs;
use subject::Subject;

use crate::daemon::Address;
use crate::output::{Format, OutputArgs};
use crate::typed::Typed;
use crate::{terminal, time};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Stop after this long, such as 30s [default: at the target's end or Ctrl-C]
    #[arg(short, long, value_parser = parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    measure: MeasureArgs,
    /// How to take samples [default: the first of these that works]
    #[arg(long)]
    sampler: Option<Choice>,
    /// Do not read DWARF for inlined frames and lines, which is slow for large programs
    #[arg(long, conflicts_with_all = ["lines", "files"])]
    no_inline: bool,
    /// Do not ask JVMs that cannot be read for the names of their code
    #[arg(long)]
    no_jvm_attach: bool,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct TargetArgs {
    /// Sample this process, with its threads and children
    #[arg(short, long)]
    pid: Option<u32>,
    /// Sample this cgroup and those below it
    #[arg(long, value_name = "PATH")]
    cgroup: Option<PathBuf>,
    /// Sample every process in this PID namespace
    #[arg(short, long)]
    all: bool,
    /// Run this command and sample it, with its threads and children
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl TargetArgs {
    fn target(&self) -> Target {
        match (self.pid, &self.cgroup) {
            (Some(pid), _) => Target::Process(pid),
            (_, Some(path)) => Target::Cgroup(path.clone()),
            _ if self.all => Target::All,
            _ => Target::Spawned,
        }
    }
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let mut output = args.output.prepare(Format::Svg, Some("flame"), typed)?;
    if !address.is_remote() {
        output.mark_as_of_this_host();
    }
    let target = args.target.target();
    let mut options = args.measure.options(target.clone())?;
    options.keep_order = output.needs_order() || output.can_show_times();
    options.source_lines = !args.no_inline;
    options.jvm_attach = !args.no_jvm_attach;
    options.offsets = output.shown.shows_offsets();

    let (mode, pace) = (options.mode, measure::pace(&options));
    output.check(&Profile::new(mode.metrics()))?;

    progress::show_sampler_warnings();
    let interrupt = Interrupt::catch()?;
    let order = RecordingPlan {
        options,
        duration: args.duration,
        command: &args.target.command,
        address,
    };
    let (mut recording, choice) = order.start(args.sampler)?;
    measure::cost(mode).into_iter().for_each(terminal::note);
    let mut subject = Subject::begin(&target, &args.target.command, &mut recording)?;
    let limit = args.duration.map_or(String::new(), |limit| {
        format!(" for {}", time::show_duration(limit))
    });
    terminal::note(format_args!(
        "sampling {subject} with {choice} {pace}{limit}; Ctrl-C stops and writes the profile"
    ));
    progress::follow(&recording, &subject, args.duration, &interrupt);

    recording.pause()?;
    let status = subject.end(&interrupt);
    let batch = progress::while_naming(|| recording.finish())?;
    summary::print(&batch, mode);
    if batch.profile.is_empty() {
        let advice = measure::why_empty(mode);
        if target != Target::Spawned {
            bail!(advice);
        }
        terminal::warn(advice);
    }
    (output.write(&batch.profile)).inspect_err(|_| rescue(&batch.profile))?;
    status
}

/// A recording cannot be taken again, so it must outlive a filter or an output that fails.
fn rescue(profile: &Profile) {
    let keep = || -> Result<PathBuf> {
        let mut name = tempfile::Builder::new();
        let file = name.prefix("flamectl-").suffix(".pb.gz").tempfile()?;
        pprof::write(profile, &View::default(), &file)?;
        Ok(file.keep()?.1)
    };
    match (!profile.is_empty()).then(keep) {
        Some(Ok(path)) => terminal::note(format_args!("kept the recording in {}", path.display())),
        Some(Err(error)) => terminal::warn(format_args!("cannot keep the recording: {error}")),
        None => {}
    }
}

/// A bare number is seconds, as in other profilers.
fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = time::parse_duration(text).or_else(|_| time::parse_duration(&format!("{text}s")));
    Ok(parsed?.unsigned_abs())
}
