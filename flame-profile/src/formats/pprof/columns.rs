//! Between pprof's sample types and our columns.

use super::{broken, message};
use crate::formats::ReadError;
use crate::model::SHORTEST_PERIOD;
use crate::{Metric, Unit};

/// Real profiles have up to about twenty, and every row holds a value for each.
const MAX_SAMPLE_TYPES: usize = 256;
/// Values are integers, so a column with fractions is written in a smaller unit.
pub(super) const MILLIONTHS: &str = "millionths of ";

pub(super) struct Column {
    pub metric: Metric,
    /// The position among a sample's values.
    source: usize,
    multiplier: f64,
    divisor: f64,
}

impl Column {
    pub fn value(&self, values: &[f64]) -> f64 {
        values[self.source] * self.multiplier / self.divisor
    }

    fn of(
        file: &message::Profile,
        kind: message::ValueType,
        source: usize,
    ) -> Result<Self, ReadError> {
        let (name, unit) = (file.text(kind.name)?, file.text(kind.unit)?);
        let (unit, divisor) = unit
            .strip_prefix(MILLIONTHS)
            .map_or((&*unit, 1.0), |it| (it, 1e6));
        let is_unstated = matches!(&*name, Metric::WEIGHT | Metric::BEFORE | Metric::AFTER);
        let name = match &*name {
            "" => format!("column{}", source + 1),
            Metric::WEIGHT if unit.is_empty() => Metric::unstated().name,
            name => name.into(),
        };
        let unit = match unit {
            "" if is_unstated => Unit::UNSTATED,
            "" | "count" => Unit::Count,
            "nanoseconds" | "ns" => Unit::Nanoseconds,
            "bytes" => Unit::Bytes,
            other => Unit::Other(other.into()),
        };
        Ok(Self {
            metric: Metric { name, unit },
            source,
            multiplier: 1.0,
            divisor,
        })
    }

    /// The nanoseconds in one unit, if this is CPU time.
    fn cpu_nanoseconds(&self) -> Option<f64> {
        if !matches!(&*self.metric.name, "cpu" | "cpu-time" | "cpu_time") {
            return None;
        }
        match unit_name(&self.metric.unit) {
            "nanoseconds" => Some(1.0),
            "microseconds" | "us" => Some(1e3),
            "milliseconds" | "ms" => Some(1e6),
            "seconds" | "s" => Some(1e9),
            _ => None,
        }
    }

    fn scaled(&self, metric: Metric, multiplier: f64, divisor: f64) -> Self {
        Self {
            metric,
            source: self.source,
            multiplier: self.multiplier * multiplier,
            divisor: self.divisor * divisor,
        }
    }
}

pub(super) fn unit_name(unit: &Unit) -> &str {
    match unit {
        Unit::Count => "count",
        Unit::Nanoseconds => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Other(name) => name,
    }
}

/// The columns, the one to show first, and the position of the default sample type.
/// `rows` are the values of each stack.
pub(super) fn of(
    file: &message::Profile,
    rows: &[&[f64]],
) -> Result<(Vec<Column>, usize), ReadError> {
    if !(1..=MAX_SAMPLE_TYPES).contains(&file.sample_types.len()) {
        return Err(broken(format_args!(
            "it has {} sample types, not 1 to {MAX_SAMPLE_TYPES}",
            file.sample_types.len()
        )));
    }
    if let Some(row) = rows.iter().find(|it| it.len() != file.sample_types.len()) {
        let (values, types) = (row.len(), file.sample_types.len());
        return Err(broken(format_args!(
            "a sample has {values} values for {types} sample types"
        )));
    }
    let types = file.sample_types.iter().enumerate();
    let mut columns: Vec<Column> = types
        .map(|(source, kind)| Column::of(file, *kind, source))
        .collect::<Result<_, _>>()?;
    let named = position(&columns, &file.text(file.default_sample_type)?);
    let default = named.unwrap_or(columns.len() - 1);
    let is_cpu = columns[default].cpu_nanoseconds().is_some();
    add_samples_and_time(file, rows, &mut columns)?;
    doubt_samples(rows, &mut columns);

    let first = position(&columns, Metric::SAMPLES).filter(|_| is_cpu);
    let first = first.unwrap_or(default);
    columns[..=first].rotate_right(1);
    let default = match default {
        _ if default == first => 0,
        _ => default + usize::from(default < first),
    };
    Ok((columns, default))
}

/// Gives a CPU profile the two columns that comparisons of rates need.
fn add_samples_and_time(
    file: &message::Profile,
    rows: &[&[f64]],
    columns: &mut Vec<Column>,
) -> Result<(), ReadError> {
    let period_type = Column::of(file, file.period_type.unwrap_or_default(), 0)?;
    let period = period_type.cpu_nanoseconds().filter(|_| file.period > 0);
    let period = period.map(|unit| unit * file.period as f64);
    let samples = position(columns, Metric::SAMPLES).map(|index| &columns[index]);
    let cpu = (columns.iter()).find_map(|column| Some((column, column.cpu_nanoseconds()?)));

    let time = match cpu {
        _ if position(columns, Metric::TIME).is_some() => None,
        Some((cpu, unit)) => Some(cpu.scaled(Metric::time(), unit, 1.0)),
        None => (samples.zip(period)).map(|(it, period)| it.scaled(Metric::time(), period, 1.0)),
    };
    let count = (cpu.zip(period).filter(|_| samples.is_none()))
        .map(|((cpu, unit), period)| cpu.scaled(Metric::samples(), unit, period));
    // Some writers measure the time, and state a period of 1 or one that they did not keep to.
    let count = count.filter(|count| {
        period >= Some(SHORTEST_PERIOD as f64)
            && rows.iter().all(|it| count.value(it).fract() == 0.0)
    });
    columns.extend(count.into_iter().chain(time));
    Ok(())
}

/// Converters call any weight `samples`. It is not taken for a count where most stacks weigh as
/// much as a period, unless the time beside it bears that out.
fn doubt_samples(rows: &[&[f64]], columns: &mut [Column]) {
    let Some(samples) = position(columns, Metric::SAMPLES) else {
        return;
    };
    let values = |column: usize| rows.iter().map(|row| columns[column].value(row)).collect();
    let (counts, shortest): (Vec<f64>, _) = (values(samples), SHORTEST_PERIOD as f64);
    let is_borne_out = position(columns, Metric::TIME).is_some_and(|time| {
        values(time).iter().sum::<f64>() >= shortest * counts.iter().sum::<f64>()
    });
    let heavy = counts.iter().filter(|&&count| count >= shortest).count();
    if heavy * 2 > counts.len() && !is_borne_out && columns[samples].metric.unit == Unit::Count {
        columns[samples].metric = Metric::unstated();
    }
}

fn position(columns: &[Column], name: &str) -> Option<usize> {
    (columns.iter()).position(|column| column.metric.shown_name() == name)
}
