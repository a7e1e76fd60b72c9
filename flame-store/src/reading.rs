//! Reading the shards of a query, which can go on while earlier ones are added to its answer.

use std::{
    panic::resume_unwind,
    sync::Arc,
    thread::{self, Scope},
};

use super::{
    Answer, Query, Shard, ShardError,
    manifest::Manifest,
    part::Part,
    plan::{Plan, Source},
    record::Record,
    rollup::DAYS,
    tables::Tables,
};

/// A shard, its roll-up or both. They hold the same samples, so only one is ever summed.
pub struct Period {
    pub manifest: Manifest,
    pub windows: Option<Arc<Shard>>,
    pub rollup: Option<Arc<Shard>>,
}

/// One period, or a day with the periods that it stands for.
#[derive(Clone)]
pub struct Stage<'a> {
    pub day: Option<&'a Shard>,
    pub periods: Vec<&'a Period>,
}

/// The sum of a period or a day, unless none of its sources could be read.
#[derive(Default)]
pub struct Reading<'a> {
    sum: Option<(Part<'a>, Tables)>,
    failures: Vec<(Source, &'a Shard, ShardError)>,
}

impl<'a> Stage<'a> {
    /// Returns what waits for the readings, or makes them if no thread does.
    pub fn begin<'scope>(
        self,
        scope: &'scope Scope<'scope, 'a>,
        query: &'a Query,
        plan: Plan,
    ) -> impl FnOnce() -> Vec<Reading<'a>> {
        let read = move || self.read(query, plan);
        let spawn = || thread::Builder::new().spawn_scoped(scope, read.clone());
        let reader = (plan.reads_at_once > 1).then(spawn).and_then(Result::ok);
        || {
            reader.map_or_else(read, |it| {
                it.join().unwrap_or_else(|panic| resume_unwind(panic))
            })
        }
    }

    fn read(&self, query: &'a Query, plan: Plan) -> Vec<Reading<'a>> {
        let read_day = |day| sum(query, plan, |visit| DAYS.read(day, query.range, visit)).ok();
        match self.day.and_then(read_day) {
            None => Vec::from_iter(self.periods.iter().map(|it| it.read(query, plan))),
            sum => vec![Reading {
                sum,
                ..Reading::default()
            }],
        }
    }
}

impl Period {
    fn read<'a>(&'a self, query: &'a Query, plan: Plan) -> Reading<'a> {
        let (mut reading, range) = (Reading::default(), query.range);
        for source in self
            .manifest
            .span
            .into_iter()
            .flat_map(|it| plan.sources(it))
        {
            let (shard, read) = match (source, &self.windows, &self.rollup) {
                (Source::Windows, Some(it), _) => (
                    it,
                    sum(query, plan, |visit| it.read(self.manifest, range, visit)),
                ),
                (Source::Rollup(level), _, Some(it)) => {
                    (it, sum(query, plan, |visit| level.read(it, range, visit)))
                }
                _ => continue,
            };
            match read {
                Ok(sum) => {
                    reading.sum = Some(sum);
                    break;
                }
                Err(error) => reading.failures.push((source, shard, error)),
            }
        }
        reading
    }
}

impl Reading<'_> {
    pub fn add_to(self, answer: &mut Answer) {
        let is_read = self.sum.is_some();
        if let Some((part, tables)) = self.sum {
            part.finish(&tables, answer);
        }
        for (source, shard, error) in self.failures {
            // Windows that stand in for their roll-up lose nothing.
            if !is_read || source == Source::Windows {
                answer.report(shard, &error, is_read);
            }
        }
    }
}

fn sum<'a>(
    query: &'a Query,
    plan: Plan,
    scan: impl FnOnce(&mut dyn FnMut(&Tables, &Record)) -> Result<Tables, ShardError>,
) -> Result<(Part<'a>, Tables), ShardError> {
    let mut part = Part::new(query, plan);
    let tables = scan(&mut |tables, record| part.add(tables, record))?;
    part.thin(&tables);
    Ok((part, tables))
}
