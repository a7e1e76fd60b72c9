//! Functions by weight, for people.

use std::io::{self, Write};

use flame_profile::{FunctionWeight, GroupWeight, Measure, Metric, Profile, Unit, View};

use crate::terminal::percent;

const FUNCTIONS: usize = 30;
const FUNCTIONS_IN_A_GROUP: usize = 5;
const GROUPS: usize = 30;
pub const BETWEEN_NAMES: &str = " > ";

pub fn of_functions(
    profile: &Profile,
    view: &View,
    limit: Option<usize>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let functions = flame_profile::top(profile, view);
    let (shown, rest) = functions.split_at(limit.unwrap_or(FUNCTIONS).min(functions.len()));
    let columns = Columns::new(profile, view, shown.iter().flat_map(weights));
    columns.write_heading(output)?;
    for function in shown {
        columns.write_function(function, "", output)?;
    }
    if !rest.is_empty() {
        writeln!(output, "… and {} more; see them with --limit", rest.len())?;
    }
    write_total(profile, view, output)
}

pub fn of_groups(
    profile: &Profile,
    view: &View,
    groups: &[GroupWeight],
    limit: Option<usize>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let limit = limit.unwrap_or(FUNCTIONS_IN_A_GROUP);
    let (shown, rest) = groups.split_at(GROUPS.min(groups.len()));
    let functions = shown.iter().flat_map(|it| it.functions.iter().take(limit));
    let totals = shown.iter().map(|group| group.total);
    let columns = Columns::new(profile, view, functions.flat_map(weights).chain(totals));
    columns.write_heading(output)?;
    for (place, group) in shown.iter().enumerate() {
        if place > 0 && limit > 0 {
            writeln!(output)?;
        }
        let total = columns.cell(group.total);
        let blank = " ".repeat(total.chars().count());
        writeln!(
            output,
            "{blank}  {total}  {}",
            group.names.join(BETWEEN_NAMES)
        )?;
        for function in group.functions.iter().take(limit) {
            columns.write_function(function, "  ", output)?;
        }
    }
    if !rest.is_empty() {
        let weight = columns
            .metric
            .describe(rest.iter().map(|it| it.total).sum());
        writeln!(
            output,
            "… and {} more groups with {weight}; see them with --json",
            rest.len()
        )?;
    }
    write_total(profile, view, output)
}

fn weights(function: &FunctionWeight) -> [f64; 2] {
    [function.self_weight, function.total_weight]
}

struct Columns<'a> {
    metric: &'a Metric,
    total: f64,
    width: usize,
}

impl<'a> Columns<'a> {
    fn new(profile: &'a Profile, view: &View, weights: impl Iterator<Item = f64>) -> Self {
        let metric = &profile.metrics()[view.metric];
        let widths = weights.map(|weight| metric.describe(weight).chars().count());
        Self {
            metric,
            total: profile.total(view.metric),
            width: widths.fold("TOTAL".len(), usize::max),
        }
    }

    fn cell(&self, weight: f64) -> String {
        let (share, width) = (percent(weight, self.total), self.width);
        format!("{share:>6.2}%  {:>width$}", self.metric.describe(weight))
    }

    fn write_heading(&self, output: &mut dyn Write) -> io::Result<()> {
        let width = self.width;
        writeln!(
            output,
            "  SELF%  {:>width$}   TOTAL%  {:>width$}  FUNCTION",
            "SELF", "TOTAL"
        )
    }

    fn write_function(
        &self,
        function: &FunctionWeight,
        indent: &str,
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let [own, total] = weights(function).map(|weight| self.cell(weight));
        let at_least = if function.possible_weight > 0.0 {
            '≥'
        } else {
            ' '
        };
        writeln!(
            output,
            "{own} {at_least}{total}  {indent}{}",
            function.function
        )
    }
}

fn write_total(profile: &Profile, view: &View, output: &mut dyn Write) -> io::Result<()> {
    let metric = &profile.metrics()[view.metric];
    write!(
        output,
        "\nTotal: {}",
        metric.describe(profile.total(view.metric))
    )?;
    if metric.unit == Unit::UNSTATED {
        write!(output, " (the file names no unit; see --unit)")?;
    }
    if let Some(cores) = profile.cores() {
        write!(output, ", {cores:.3} cores")?;
    }
    let seconds = profile.duration.map_or(0.0, |it| it.as_secs_f64());
    if *metric == Measure::Waits.metrics()[0] && seconds > 0.0 {
        let threads = profile.total(view.metric) / 1e6 / seconds;
        write!(output, ", {threads:.2} threads waiting")?;
    }
    writeln!(output)
}
