//! The output of `perf report --stdio`: a table of entries, each with its call chains.
//!
//! A report does not say with which options it was made, so it is parsed whole, its `style` is
//! inferred, and then each entry's own weight is shared out among its `stacks`.

mod columns;
mod report;
mod stacks;
mod style;

use std::io::Read;

use columns::Columns;
use report::Report;

use super::call_tree::{lines, number};
use super::malformed::Malformed;
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning, input};
use crate::{Profile, printable};

pub(super) const FORMAT: Format = Format {
    name: "perf-report",
    detect,
    read,
};

fn detect(head: &Head) -> bool {
    lines(head)
        .take(5000)
        .any(|line| match line.strip_prefix('#') {
            Some(comment) => {
                comment.starts_with(" Event count (approx.): ") || Columns::parse(comment).is_some()
            }
            None => line.starts_with(' ') && Columns::guess(line).is_some(),
        })
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut reader = Reader {
        options,
        report: Report::default(),
        event: options.event.clone(),
        other_events: Vec::new(),
        is_skipping: false,
        profile: None,
        lost_samples: 0.0,
        cut_percent: 0.0,
        malformed: Malformed::new("an entry or a line of its call chains"),
    };
    input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.finish()
}

struct Reader<'a> {
    options: &'a ReadOptions,
    report: Report,
    /// The one to keep.
    event: Option<String>,
    other_events: Vec<String>,
    is_skipping: bool,
    profile: Option<Profile>,
    lost_samples: f64,
    cut_percent: f64,
    malformed: Malformed,
}

impl Reader<'_> {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if let Some(title) = line.strip_prefix("# Samples: ") {
            self.end_report()?;
            self.report = Report::titled(title);
            let event = self.report.event.as_str();
            let wanted = self.event.get_or_insert_with(|| event.into());
            self.is_skipping = event != wanted && event.split(':').next() != Some(wanted.as_str());
            if self.is_skipping && self.other_events.len() < 10 {
                self.other_events.push(printable(event).into_owned());
            }
        } else if let Some(count) = line.strip_prefix("# Total Lost Samples: ") {
            self.lost_samples += number::digits(count).unwrap_or(0.0);
        } else if !self.is_skipping && !self.report.line(number, line)? {
            self.malformed.skip(number, line);
        }
        Ok(())
    }

    fn end_report(&mut self) -> Result<(), ReadError> {
        let mut report = std::mem::take(&mut self.report);
        if report.entries.is_empty() {
            return Ok(());
        }
        report.separate_flat_chains();
        let style = style::infer(&report)?;
        let profile = (self.profile)
            .get_or_insert_with(|| self.options.profile(stacks::metrics(&report, &style)));
        self.cut_percent = stacks::add(&report, &style, profile).max(self.cut_percent);
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded, ReadError> {
        self.end_report()?;
        let others = self.other_events.join(", ");
        if self.profile.is_none() && !others.is_empty() {
            return Err(ReadError::Broken {
                cause: format!("it has entries only for {others}"),
                advice: "name one of them with --event-filter",
            });
        }
        let mut warnings = Vec::new();
        if !others.is_empty() {
            warnings.push(format!("left out {others}; choose with --event-filter"));
        }
        if self.lost_samples > 0.0 {
            warnings.push(format!("perf lost {} samples", self.lost_samples));
        }
        if self.cut_percent >= 0.05 {
            warnings.push(format!(
                "{:.1}% of the weight lacks some of its callers; \
                 `perf report -g graph,0` hides no rare ones",
                self.cut_percent
            ));
        }
        let mut loaded = (self.malformed).finish(self.profile.unwrap_or_else(Profile::cpu))?;
        (loaded.warnings).extend(warnings.into_iter().map(Warning::Incomplete));
        Ok(loaded)
    }
}
