//! The time and allocation report that a Haskell program writes under `+RTS -p`.

use std::io::Read;

use super::call_tree::{Path, frames, indentation, lines, number};
use super::malformed::Malformed;
use super::{Format, Head, Loaded, ReadError, ReadOptions, input};
use crate::{LabelsId, Metric, Unit};

pub(super) const FORMAT: Format = Format {
    name: "ghcprof",
    detect,
    read,
};

const ADVICE: &str = "run the program again with `+RTS -P`, and let it end by itself";
const TITLE: &str = "Time and Allocation Profiling Report";

fn detect(head: &Head) -> bool {
    let is_json = head.text.trim_start().starts_with('{');
    (is_json && head.text.contains("\"cost_centres\":"))
        || lines(head)
            .take(200)
            .any(|line| is_title(line) || Columns::parse(line).is_some())
}

fn is_title(line: &str) -> bool {
    line.ends_with(')') && line.contains(TITLE)
}

fn read(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut columns = None;
    let mut profile = None;
    let mut path = Path::new(ADVICE);
    let mut malformed = Malformed::new("a cost centre, its module and its costs");
    let mut has_text = false;

    let lines = input::for_each_line(input, |number, line| {
        has_text |= !line.is_empty();
        if let Some(header) = Columns::parse(line) {
            profile.get_or_insert_with(|| options.profile(header.metrics()));
            columns = Some(header);
        } else if is_title(line) {
            columns = None;
        } else if let (Some(columns), Some(profile), false) =
            (&columns, &mut profile, line.is_empty())
        {
            let Some(centre) = columns.cost_centre(line) else {
                malformed.skip(number, line);
                return Ok(());
            };
            let name = format!("{}.{}", centre.module, centre.name);
            let frame = frames::located(profile, &name, centre.module, &centre.source());
            let stack = path.enter(profile, number, indentation(line), frame, ())?;
            profile.add(LabelsId::EMPTY, stack, &centre.values);
        }
        Ok(())
    })?;
    malformed.refuse_most_of(lines)?;

    match profile {
        Some(profile) => malformed.finish(profile),
        None if has_text => Err(ReadError::Broken {
            cause: "it has no tree of cost centres in GHC's text form".into(),
            advice: ADVICE,
        }),
        None => Err(ReadError::Empty),
    }
}

/// The layout of the tree. The summary above it has no `entries`.
struct Columns {
    /// In characters.
    module_start: usize,
    /// Whether the report was made with `-P`.
    has_ticks: bool,
}

struct CostCentre<'a> {
    name: &'a str,
    module: &'a str,
    /// Such as `A.hs:12:1-9`, `A.hs:(12,1)-(14,9)` or `<built-in>`.
    span: &'a str,
    values: Vec<f64>,
}

impl Columns {
    fn parse(line: &str) -> Option<Self> {
        (line.starts_with("COST CENTRE") && line.contains(" entries ")).then_some(Self {
            module_start: line.find("MODULE")?,
            has_ticks: line.contains(" ticks "),
        })
    }

    fn metrics(&self) -> Vec<Metric> {
        let mut metrics = vec![
            (Metric::TIME, Unit::Other("‰ of the time".into())),
            ("alloc", Unit::Other("‰ of the bytes".into())),
            ("entries", Unit::Count),
        ];
        if self.has_ticks {
            metrics.extend([("ticks", Unit::Count), ("bytes", Unit::Bytes)]);
        }
        let metric = |(name, unit): (&str, _)| Metric {
            name: name.into(),
            unit,
        };
        metrics.into_iter().map(metric).collect()
    }

    /// The numbers are read from the right, as names and paths may hold spaces.
    fn cost_centre<'a>(&self, line: &'a str) -> Option<CostCentre<'a>> {
        let mut rest = line;
        let mut last_number = || {
            let (before, last) = rest.rsplit_once(' ')?;
            rest = before.trim_end();
            number::decimal(last)
        };
        let exact = match self.has_ticks {
            true => Some((last_number()?, last_number()?)),
            false => None,
        };
        let _inherited = (last_number()?, last_number()?);
        let (alloc, time, entries) = (last_number()?, last_number()?, last_number()?);
        let _id = last_number()?;
        let mut values = vec![(time * 10.0).trunc(), (alloc * 10.0).trunc(), entries];
        values.extend(exact.into_iter().flat_map(|(bytes, ticks)| [ticks, bytes]));

        let (name, rest) = self.split_name(rest)?;
        let (module, span) = rest.split_once(' ').unwrap_or((rest, ""));
        Some(CostCentre {
            name,
            module,
            span: span.trim_start(),
            values,
        })
    }

    fn split_name<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let start = text.char_indices().nth(self.module_start);
        let aligned = (start.map(|(at, _)| text.split_at(at)))
            .filter(|(name, rest)| name.ends_with(' ') && !rest.starts_with(' '));
        let (name, rest) = aligned.or_else(|| text.trim_start().split_once(' '))?;
        Some((name.trim(), rest.trim_start()))
    }
}

impl CostCentre<'_> {
    /// `file:line`, or nothing.
    fn source(&self) -> String {
        let start = self.span.split_once(":(").or_else(|| {
            let (file_and_line, _columns) = self.span.rsplit_once(':')?;
            file_and_line.rsplit_once(':')
        });
        start.map_or_else(String::new, |(file, position)| {
            format!("{file}:{}", position.split(',').next().unwrap_or("0"))
        })
    }
}
