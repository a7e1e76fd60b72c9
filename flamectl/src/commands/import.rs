//! `flamectl import`.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use flame_profile::select::LabelFilter;
use flame_profile::{Profile, label};
use flame_proto::v1::{self, import_request::Part};
use jiff::SignedDuration;

use crate::daemon::{self, Address, Daemon};
use crate::source::{self, FileArgs, Unserved};
use crate::terminal;
use crate::time::{Clock, Moment, Range, RangeSpec, parse_duration};
use crate::typed::Typed;
use crate::view::parse_label;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles in any format that flamectl reads, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// When the profiles began, such as 'yesterday 10:00' [default: so that they end now]
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    at: Option<Moment>,
    /// How long sampling ran [default: what each file says]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<SignedDuration>,
    /// A label to read them back by; each also gets import=ITS FILE NAME
    #[arg(long, value_name = "K=V", value_parser = parse_label)]
    label: Vec<LabelFilter>,
    #[command(flatten)]
    reading: FileArgs,
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let keys = BTreeSet::from_iter(args.label.iter().map(|it| &it.key));
    typed.only(&["label"]).refuse_if(
        keys.len() < args.label.len(),
        "an import has one value for each key; give each key once",
    )?;
    let clock = Clock::system();
    // All are read first, so that a bad file does not leave the others half imported.
    let mut unserved = Unserved::new(typed);
    let read = |path: &PathBuf| {
        let file = (path.as_os_str() != "-").then_some(path.as_path());
        let input = source::read_file(file, &args.reading.read_options(), &[])?;
        unserved.serve(&input.content(), None);
        let mut profile = input.profile;
        if profile.is_empty() {
            bail!("{} has no samples; leave it out", path.display());
        }
        profile.duration = args
            .duration
            .map(|it| it.unsigned_abs())
            .or(profile.duration);
        Ok((range(&profile, args.at, &clock)?, profile))
    };
    let profiles = args.files.iter().map(read).collect::<Result<Vec<_>>>()?;
    unserved.refuse()?;

    let mut daemon = Daemon::connect(address)?;
    for (path, (range, profile)) in args.files.iter().zip(profiles) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut labels = BTreeMap::from([(label::IMPORT.to_owned(), name.into_owned())]);
        labels.extend(
            args.label
                .iter()
                .map(|it| (it.key.clone(), it.value.clone())),
        );
        let filter = format!("{}={}", label::IMPORT, labels[label::IMPORT]);
        (daemon.import(messages(range, args.at.is_none(), labels, &profile)))
            .with_context(|| format!("cannot import {}", path.display()))?;
        terminal::note(format_args!(
            "imported {}; read it with: flamectl top @{}..@{} --label {}",
            path.display(),
            range.start.as_second(),
            range.end.as_second() + 1,
            shell_words::quote(&filter),
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_moment(text: &str) -> Result<Moment, &'static str> {
    match RangeSpec::parse(text) {
        Some(
            RangeSpec::From(moment)
            | RangeSpec::Between(moment @ Moment::Ago(_), Moment::Ago(SignedDuration::ZERO)),
        ) => Ok(moment),
        _ => Err("expected a moment, such as 10:00, '2026-12-24 10:00' or 2h for that long ago"),
    }
}

fn range(profile: &Profile, at: Option<Moment>, clock: &Clock) -> Result<Range> {
    let length = SignedDuration::try_from(profile.duration.unwrap_or_default())?;
    let start = RangeSpec::From(at.unwrap_or(Moment::Ago(length)));
    clock.resolve(start, Some(length.max(SignedDuration::from_nanos(1))))
}

fn messages(
    range: Range,
    is_undated: bool,
    labels: BTreeMap<String, String>,
    profile: &Profile,
) -> Vec<v1::ImportRequest> {
    let header = v1::ImportHeader {
        range: Some(v1::TimeRange {
            start: Some(daemon::wire_timestamp(range.start)),
            end: Some(daemon::wire_timestamp(range.end)),
        }),
        labels,
        undated: is_undated,
        rows: profile.rows().len() as u64,
    };
    let chunks = flame_proto::profile_chunks(profile).map(Part::Chunk);
    let parts = iter::once(Part::Header(header)).chain(chunks);
    parts
        .map(|part| v1::ImportRequest { part: Some(part) })
        .collect()
}
