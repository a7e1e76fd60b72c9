//! `flamectl source`.

mod choice;
mod report;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use flame_analysis::diff::Comparison;
use flame_profile::lines::{self, Column, Listing};
use flame_profile::{View, printable};
use flame_render::viewer::SourceText;
use report::Scale;

use crate::daemon::Address;
use crate::output::page;
use crate::source::{self, RangeArgs, Source, SourceArgs};
use crate::source_code::{Finder, Roots};
use crate::terminal;
use crate::typed::Typed;
use crate::view::{ViewArgs, ViewChoice};

#[derive(clap::Args)]
#[command(after_help = source::HELP)]
pub struct Args {
    /// Its name as `top` lists it, with or without its file, class or package
    function: String,
    /// A file or a time range [default: a pipe, or else 15m]
    #[arg(value_name = "SOURCE")]
    first: Option<Source>,
    /// With this one, the change of each line from SOURCE to it is shown
    #[arg(value_name = "AFTER")]
    second: Option<Source>,
    /// A folder in which source files are looked for and may be read
    #[arg(long, value_name = "FOLDER")]
    source_root: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    range: RangeArgs,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    shown: ViewArgs,
}

struct Request {
    function: String,
    roots: Roots,
    is_json: bool,
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    (typed.only(&["lines", "files", "offsets", "group-by"]))
        .refuse("one function is shown line by line; leave it out")?;
    let request = Request {
        function: args.function,
        roots: Roots::new(&args.source_root)?,
        is_json: args.json,
    };
    let mut shown = ViewChoice::from(args.shown);
    args.input.narrow(&mut shown);
    let mut loader = args.input.loader(address, &shown, typed);
    // Thinning would leave the lines that only call others to chance.
    loader.detail.whole_stacks = true;
    let sources = args.range.or_sources(Vec::from_iter(args.first))?;
    if let Some(after) = &args.second {
        let mut inputs = loader.pair(&sources[0], Some(after))?;
        let is_history = inputs.iter().all(|it| it.coverage.is_some());
        let [before, after] = inputs.each_mut().map(|it| it.select(&shown.selection).0);
        let view = loader.view_of_pair([&before, &after], !is_history)?;
        let comparison = Comparison::new(&before, &after, &view)?;
        let columns = page::sides_of(&comparison, [&before, &after]);
        request.answer(
            &columns,
            Scale::Compared(comparison.basis()),
            is_history && loader.reads_this_host(),
        )?;
    } else {
        let sum = loader.sum(&sources)?;
        let profile = shown.select(&sum.profile)?;
        let metric = shown.view(&profile)?.metric;
        let scale = Scale::Of(&profile.metrics()[metric], profile.total(metric));
        request.answer(
            &[Column::of_metric(&profile, metric)],
            scale,
            sum.is_of_this_host,
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Request {
    fn answer(
        mut self,
        columns: &[Column<'_>],
        scale: Scale<'_>,
        is_of_this_host: bool,
    ) -> Result<()> {
        let listings = choice::of(
            lines::listings(columns, &View::default()),
            &self.function,
            columns,
        )?;
        let read = |roots: &Roots| -> Vec<(&Listing, SourceText)> {
            let mut finder = Finder::new(roots, columns, is_of_this_host);
            listings.iter().map(|it| (it, finder.text(it))).collect()
        };
        let mut found = read(&self.roots);
        let may_ask = io::stdin().is_terminal() && io::stderr().is_terminal() && !self.is_json;
        while let Some(folder) =
            (found.iter().find_map(|it| it.1.offer.clone())).filter(|it| may_ask && agrees_to(it))
        {
            self.roots.add(Path::new(&folder))?;
            found = read(&self.roots);
        }
        if self.is_json {
            return terminal::print_json(&report::as_json(&found, scale));
        }
        for (place, (listing, text)) in found.iter().enumerate() {
            text.notes.iter().for_each(terminal::warn);
            terminal::print(|output| {
                output.write_all(if place > 0 { b"\n" } else { b"" })?;
                report::write(listing, text, scale, output)
            })?;
        }
        Ok(())
    }
}

fn agrees_to(folder: &str) -> bool {
    eprint!(
        "The profile names a source file in {}. Read from that folder? [y/N] ",
        printable(folder)
    );
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
}
