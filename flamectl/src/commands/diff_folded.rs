//! `flamectl diff-folded`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use flame_profile::formats::folded::{self, PairOptions};

use crate::daemon::Address;
use crate::output::{Destination, Format};
use crate::source::{self, Source, SourceArgs};
use crate::suggest;
use crate::typed::Typed;
use crate::usage::Usage;
use crate::view::{ViewArgs, ViewChoice};

#[derive(clap::Args)]
#[command(after_help = source::HELP)]
pub struct Args {
    /// Before: a file or a time range
    #[arg(value_name = "A")]
    before: Source,
    /// After: a file or a time range
    #[arg(value_name = "B")]
    after: Source,
    /// Scale A's weights to B's total
    #[arg(short, long)]
    normalize: bool,
    /// Write hexadecimal numbers as 0x..., so that addresses do not differ
    #[arg(short, long)]
    strip_hex: bool,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    shown: ViewArgs,
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let destination = Destination::new(args.output.as_deref().unwrap_or(Path::new("-")));
    if let Ok(Some(format)) = Format::by_ending(&destination, Format::ALL)
        && format != Format::Folded
    {
        bail!(Usage(format!(
            "{destination} would hold folded text; end it in .folded, or draw with `flamectl diff -o`"
        )));
    }
    destination.check()?;
    let mut shown = ViewChoice::from(args.shown);
    args.input.narrow(&mut shown);
    let mut loader = args.input.loader(address, &shown, typed);
    loader.detail.whole_stacks = true;
    let inputs = loader.pair(&args.before, Some(&args.after))?;
    let has_file = inputs.iter().any(|input| input.coverage.is_none());
    let [before, after] = inputs
        .each_ref()
        .map(|input| shown.selection.apply(&input.profile));
    if before.is_empty() && after.is_empty() {
        let advice =
            suggest::for_filters(&shown.selection, &inputs.each_ref().map(|it| &it.profile));
        bail!("no stack on either side passes the filters; {advice}");
    }
    let view = loader.view_of_pair([&before, &after], has_file)?;
    let mut options = PairOptions::default();
    (options.normalize, options.strip_hex) = (args.normalize, args.strip_hex);
    let pair = folded::pair(&before, &after, &view, &options)?;
    destination.write(|output| folded::write(&pair, &Default::default(), output))?;
    Ok(ExitCode::SUCCESS)
}
