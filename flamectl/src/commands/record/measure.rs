//! The flags that say what is measured.

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flame_sampler::{Event, MAX_HZ, Mode, Options, Target, Trigger};
use indicatif::HumanCount;

use crate::usage::Usage;

const DEFAULT_HZ: u32 = 999;

#[derive(clap::Args)]
pub struct MeasureArgs {
    /// What to measure
    #[arg(long, default_value = "cpu")]
    mode: ModeName,
    /// Samples a second on each CPU [default: 999]
    #[arg(short = 'F', long)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_HZ)))]
    hz: Option<u32>,
    /// Sample this event instead of CPU time
    #[arg(short, long, value_parser = event_parser())]
    event: Option<Event>,
    /// Take a sample every N events [default: 1 for page-faults and context-switches]
    #[arg(long, value_name = "N", requires = "event", conflicts_with = "hz")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    period: Option<u64>,
    /// Have the CPU report the very instruction that caused the event
    #[arg(long, requires = "event")]
    precise: bool,
    /// With --mode alloc, walk the stack of one allocation in N bytes and estimate the rest
    #[arg(long, value_name = "N")]
    sample_bytes: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ModeName {
    /// Time on a CPU
    Cpu,
    /// Time off the CPU, blocked or preempted
    Offcpu,
    /// Both together
    Wall,
    /// Calls to malloc and its kin
    Alloc,
}

fn event_parser() -> impl TypedValueParser<Value = Event> {
    PossibleValuesParser::new(Event::ALL.iter().map(|event| event.name()))
        .try_map(|name| Event::named(&name).ok_or("no such event"))
}

impl MeasureArgs {
    pub fn options(&self, target: Target) -> Result<Options> {
        use ModeName::{Alloc, Cpu, Offcpu, Wall};
        let is_tree = matches!(target, Target::Process(_) | Target::Spawned);
        let misuses = [
            (
                self.event.is_some() && self.mode != Cpu,
                "--event takes the place of a mode; leave out --mode",
            ),
            (
                self.sample_bytes.is_some() && self.mode != Alloc,
                "--sample-bytes samples allocations; add --mode alloc",
            ),
            (
                self.hz.is_some() && matches!(self.mode, Offcpu | Alloc),
                "this mode has no timer; leave out --hz",
            ),
            (
                !is_tree && self.mode == Alloc,
                "--mode alloc slows each process that it probes; give one --pid, or a command",
            ),
        ];
        if let Some((_, advice)) = misuses.into_iter().find(|(applies, _)| *applies) {
            bail!(Usage(advice.into()));
        }
        let mut options = Options::new(target, self.hz.unwrap_or(DEFAULT_HZ));
        options.mode = match self.mode {
            Cpu => self.event.map_or(Mode::Cpu, |it| self.trigger(it)),
            Offcpu => Mode::OffCpu,
            Wall => Mode::Wall,
            Alloc => Mode::Alloc {
                sample_bytes: self.sample_bytes.unwrap_or(0),
            },
        };
        Ok(options)
    }

    /// The kernel's events come in bursts, which a period that chases a rate would misjudge.
    fn trigger(&self, event: Event) -> Mode {
        let takes_each = self.hz.is_none() && !event.is_hardware();
        let mut trigger = Trigger::new(event, self.period.unwrap_or(takes_each.into()));
        trigger.precise = self.precise;
        Mode::Event(trigger)
    }
}

/// When samples are taken, such as `at 999 Hz`.
pub fn pace(&Options { mode, hz, .. }: &Options) -> String {
    match mode {
        Mode::Event(Trigger { event, period, .. }) => match period {
            Some(period) => format!("at 1 in {} {event}", HumanCount(period.get())),
            None => format!("on {event} at about {hz} Hz"),
        },
        Mode::OffCpu => "at each wait".into(),
        Mode::Wall => format!("at {hz} Hz and at each wait"),
        Mode::Alloc { sample_bytes: 0 } => "at each allocation".into(),
        Mode::Alloc { sample_bytes } => {
            format!(
                "once in {} allocated bytes",
                HumanCount(sample_bytes.into())
            )
        }
        _ => format!("at {hz} Hz"),
    }
}

/// What a user should know before the mode slows a program.
pub fn cost(mode: Mode) -> Option<&'static str> {
    matches!(mode, Mode::Alloc { .. }).then_some(
        "each malloc and free now costs the program about 10 microseconds, which can make it many \
         times slower; --sample-bytes spares most stack walks, but not the probes",
    )
}

/// Why a recording may have no samples.
pub fn why_empty(mode: Mode) -> String {
    let cause = match mode {
        Mode::Event(trigger) => format!("there were too few {}", trigger.event),
        Mode::OffCpu => "nothing waited".into(),
        Mode::Alloc { .. } => "nothing was allocated".into(),
        _ => "nothing used the CPU for long enough".into(),
    };
    format!("no samples were taken, as {cause}; record for longer, or while there is load")
}
