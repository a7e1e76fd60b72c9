//! A range that is given by its ends.

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::Source;
use crate::time::{Clock, Moment, Range, RangeSpec, parse_moment};
use crate::usage::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "Sources")]
pub struct RangeArgs {
    /// Read the history from this time on, such as 10:00, today or '1 hour ago'
    #[arg(long, value_name = "TIME", value_parser = parse_moment, allow_hyphen_values = true)]
    since: Option<Moment>,
    /// Read the history up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_moment, allow_hyphen_values = true)]
    until: Option<Moment>,
}

impl RangeArgs {
    /// Without `--since`, it starts with the history.
    pub fn spec(&self, has_source: bool) -> Result<Option<RangeSpec>> {
        Ok(Some(match (self.since, self.until) {
            (None, None) => return Ok(None),
            _ if has_source => bail!(Usage(
                "--since and --until stand in for a source; leave out them or it".into()
            )),
            // Unlike the end of `23:00..1:00`, this one does not go on into tomorrow.
            (Some(Moment::Clock(since)), Some(Moment::Clock(until))) if until < since => {
                RangeSpec::Between(Moment::Clock(since), Moment::DaysAgo(0, until))
            }
            (Some(since), until) => RangeSpec::Between(since, until.unwrap_or(Moment::NOW)),
            (None, Some(until)) => {
                let ends = [
                    Timestamp::UNIX_EPOCH,
                    Clock::system().resolve_moment(until)?,
                ];
                RangeSpec::Between(Moment::Exact(ends[0]), Moment::Exact(ends[1]))
            }
        }))
    }

    pub fn resolved(&self, has_source: bool) -> Result<Option<Range>> {
        let spec = self.spec(has_source)?;
        spec.map(|it| Clock::system().resolve(it, None)).transpose()
    }

    pub fn or_sources(&self, sources: Vec<Source>) -> Result<Vec<Source>> {
        let range = self.spec(!sources.is_empty())?;
        Ok(range.map_or(sources, |it| vec![Source::History(it)]))
    }

    /// For a comparison with the time before, which a range without a start lacks.
    pub fn or_recent(&self, source: Option<Source>) -> Result<Source> {
        let range = self
            .spec(source.is_some())?
            .filter(|_| self.since.is_some());
        let recent = RangeSpec::Until(self.until.unwrap_or(Moment::NOW));
        Ok(source.unwrap_or(Source::History(range.unwrap_or(recent))))
    }
}
