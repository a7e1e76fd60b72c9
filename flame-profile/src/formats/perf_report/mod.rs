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
use foldhash::HashMap;
use report::Report;

use super::call_tree::{lines, number};
use super::malformed::Malformed;
use super::perf_events::{Events, Group};
use super::{Format, Head, Loaded, ReadError, ReadOptions, Warning, input};
use crate::Profile;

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
        events: Events::new(options.event.clone()),
        groups: HashMap::default(),
        lost_samples: 0.0,
        malformed: Malformed::new("an entry or a line of its call chains"),
    };
    let lines = input::for_each_line(input, |number, line| reader.line(number, line))?;
    reader.malformed.refuse_most_of(lines)?;
    reader.finish()
}

struct Reader<'a> {
    options: &'a ReadOptions,
    report: Report,
    events: Events,
    /// Each with the percentage of its weight that lacks callers.
    groups: HashMap<Group, (Profile, f64)>,
    lost_samples: f64,
    malformed: Malformed,
}

impl Reader<'_> {
    fn line(&mut self, number: u64, line: &str) -> Result<(), ReadError> {
        if let Some(title) = line.strip_prefix("# Samples: ") {
            self.end_report()?;
            self.report = Report::titled(title);
        } else if let Some(count) = line.strip_prefix("# Total Lost Samples: ") {
            self.lost_samples += number::digits(count).unwrap_or(0.0);
        } else if !self.report.line(number, line)? {
            self.malformed.skip(number, line);
        }
        Ok(())
    }

    fn end_report(&mut self) -> Result<(), ReadError> {
        let mut report = std::mem::take(&mut self.report);
        if report.entries.is_empty() {
            return Ok(());
        }
        let event = self.events.id(report.event.clone());
        let (samples, has_weight) = (
            report.samples.unwrap_or(1.0),
            report.event_count != Some(0.0),
        );
        let Some(group) = self.events.admit(event, samples as u64, has_weight) else {
            return Ok(());
        };
        report.separate_flat_chains();
        let style = style::infer(&report)?;
        let (profile, cut_percent) = (self.groups.entry(group))
            .or_insert_with(|| (self.options.profile(stacks::metrics(&report, &style)), 0.0));
        *cut_percent = stacks::add(&report, &style, profile).max(*cut_percent);
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded, ReadError> {
        self.end_report()?;
        let choice = self.events.choose()?;
        let kept = self.groups.remove(&choice.group);
        let (profile, cut_percent) = kept.unwrap_or((Profile::cpu(), 0.0));
        let mut warnings = Vec::new();
        if self.lost_samples > 0.0 {
            warnings.push(format!("perf lost {} samples", self.lost_samples));
        }
        if cut_percent >= 0.05 {
            warnings.push(format!(
                "{cut_percent:.1}% of the weight lacks some of its callers; \
                 `perf report -g graph,0` hides no rare ones"
            ));
        }
        let mut loaded = self.malformed.finish(profile)?;
        loaded.warnings.extend(choice.warning);
        (loaded.warnings).extend(warnings.into_iter().map(Warning::Incomplete));
        Ok(loaded)
    }
}
