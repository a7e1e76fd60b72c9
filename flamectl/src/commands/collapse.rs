//! `flamectl collapse`, and all that `flamegraph` shares with it.

use std::process::ExitCode;

use anyhow::Result;
use flame_profile::select::GroupBy;

use crate::daemon::Address;
use crate::output::{Format, OutputArgs};
use crate::source::{self, PID_AT_ROOT, RangeArgs, Source, SourceArgs};
use crate::typed::Typed;

const COLLAPSING: &str = "Collapsing";

#[derive(clap::Args)]
#[command(
    mut_arg("pid", pid_takes_no_next_word),
    mut_args(collapsing_comes_first)
)]
pub struct Args {
    #[command(flatten)]
    conversion: Conversion,
}

fn collapsing_comes_first(flag: clap::Arg) -> clap::Arg {
    match flag.get_help_heading() {
        Some(COLLAPSING) => flag.help_heading(None),
        _ => flag,
    }
}

fn pid_takes_no_next_word(pid: clap::Arg) -> clap::Arg {
    pid.require_equals(true)
        .help("Alone, add the process id to the root; as --pid=N, keep only that process")
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    args.conversion.run(Format::Folded, None, address, typed)
}

/// From the sum of some sources to one output.
#[derive(clap::Args)]
#[command(after_help = source::HELP)]
#[command(mut_arg("pid", pid_may_stand_alone), mut_arg("nthreads", |it| it.short('n')))]
pub struct Conversion {
    /// Files or time ranges, which are added up [default: a pipe, or else 15m]
    #[arg(value_name = "SOURCE")]
    sources: Vec<Source>,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    collapsing: CollapsingArgs,
    #[command(flatten)]
    output: OutputArgs,
}

fn pid_may_stand_alone(pid: clap::Arg) -> clap::Arg {
    pid.num_args(0..=1)
        .default_missing_value(PID_AT_ROOT)
        .help("Keep only this process; without a value, add the process id to the root")
}

#[derive(clap::Args)]
#[command(next_help_heading = COLLAPSING)]
struct CollapsingArgs {
    /// Add the process and thread ids to the root
    #[arg(long)]
    tid: bool,
    /// perf script: mark kernel frames with _[k], as flamegraph always does
    #[arg(long)]
    kernel: bool,
    /// perf script: mark JIT frames with _[j], as flamegraph always does
    #[arg(long)]
    jit: bool,
    /// Both --kernel and --jit
    #[arg(long)]
    all: bool,
    /// GHC: the same as --metric time
    #[arg(long, conflicts_with_all = ["ticks", "bytes", "metric"])]
    time: bool,
    /// GHC: the same as --metric ticks
    #[arg(long, conflicts_with_all = ["bytes", "metric"])]
    ticks: bool,
    /// GHC: the same as --metric bytes
    #[arg(long, conflicts_with = "metric")]
    bytes: bool,
}

impl Conversion {
    /// The defaults are those of [`OutputArgs::prepare`].
    pub fn run(
        self,
        default_format: Format,
        default_stem: Option<&str>,
        address: &Address,
        typed: &Typed,
    ) -> Result<ExitCode> {
        let flags = self.collapsing;
        typed.only(&["group-by"]).refuse_if(
            !typed
                .only(&["tid", &format!("pid={PID_AT_ROOT}")])
                .is_empty(),
            "--tid and a bare --pid choose the root too; put pid or tid in its list instead",
        )?;
        let mut output = self.output.prepare(default_format, default_stem, typed)?;
        self.input.narrow(&mut output.shown);
        if flags.tid {
            output.shown.selection.group_by = vec![GroupBy::Tid];
        }
        let metrics = [
            ("time", flags.time),
            ("ticks", flags.ticks),
            ("bytes", flags.bytes),
        ];
        if let Some((name, _)) = metrics.into_iter().find(|(_, is_chosen)| *is_chosen) {
            output.shown.metric = Some(name.into());
        }

        let mut loader = self.input.loader(address, &output.shown, typed);
        loader.reading.options.keep_order = output.needs_order() || output.can_show_times();
        loader.reading.options.without_ids = output.needs_no_ids();
        loader.detail.fewest_labels = output.writes_no_labels();
        if default_format == Format::Folded {
            loader.fold(flags.kernel || flags.all, flags.jit || flags.all);
        }
        loader.picture_bases = output.canvas().bases();
        let mut sum = loader.sum(&self.range.or_sources(self.sources)?)?;
        if sum.is_of_this_host {
            output.mark_as_of_this_host();
        }
        if sum.is_thinned {
            output.mark_as_thinned();
        }
        if output.takes_only_stacks() {
            sum.profile.thinning = Default::default();
        }
        output.write(sum.profile)?;
        Ok(ExitCode::SUCCESS)
    }
}
