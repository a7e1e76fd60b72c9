//! From a profile to a speedscope file.

use std::io::{self, BufWriter, Write};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::json;

use super::SCHEMA;
use crate::formats::thinning_note;
use crate::quantity::tidy;
use crate::{FrameKind, Profile, Step, Unit, View, label, printable};

/// Writes the view's column as one sampled profile. Where `profile` keeps its order, each thread's
/// samples follow each other in time order.
pub fn write(profile: &Profile, view: &View, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    let steps = in_order(profile, view);
    let weights = Vec::from_iter(steps.iter().map(|it| tidy(it.row.values[view.metric])));
    let metric = &profile.metrics()[view.metric];
    let unit = match &metric.unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Other(unit) if matches!(&**unit, "microseconds" | "milliseconds" | "seconds") => unit,
        Unit::Other(unit) if unit == "us" => "microseconds",
        _ => "none",
    };
    let own_unit = match &metric.unit {
        Unit::Other(own) if own != unit && metric.shown_name() == metric.name => {
            format!(r#""flameUnit":{},"#, json!(printable(own)))
        }
        _ => String::new(),
    };
    let note = thinning_note::text(profile.thinning_in(view.metric));
    let note = note.map_or(String::new(), |it| format!(r#""flameNote":"{it}","#));
    let name = json!(printable(metric.shown_name()));
    let total = weights.iter().fold(0.0, |sum, weight| sum + weight);
    write!(
        output,
        r#"{{"$schema":"{SCHEMA}","exporter":"flamed@{}",{note}"profiles":[{{"type":"sampled","name":{name},"flameMetric":{name},{own_unit}"unit":"{unit}","startValue":0,"endValue":{total},"samples":["#,
        env!("CARGO_PKG_VERSION")
    )?;

    // speedscope tells frames apart by position, so those that read alike must share one.
    let mut frames: IndexMap<String, &str, RandomState> = IndexMap::default();
    let mut positions = vec![None; profile.frame_table().count()];
    let mut stack = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        stack.clear();
        for id in profile.frames_leaf_first(step.row.stack) {
            stack.push(*positions[id.index()].get_or_insert_with(|| {
                let frame = profile.frame(id);
                let is_in_name = view.lines || view.files || frame.kind == FrameKind::Interpreted;
                let file = if is_in_name {
                    ""
                } else {
                    profile.name(frame.file)
                };
                frames.insert_full(view.frame_text(profile, frame), file).0
            }));
        }
        if stack.is_empty() {
            stack.push(frames.insert_full("[unknown]".into(), "").0);
        }
        stack.reverse();
        output.write_all(separator(index).as_bytes())?;
        serde_json::to_writer(&mut output, &stack)?;
    }
    write!(output, r#"],"weights":["#)?;
    for (index, weight) in weights.iter().enumerate() {
        write!(output, "{}{weight}", separator(index))?;
    }
    write!(output, r#"]}}],"shared":{{"frames":["#)?;
    for (index, (name, file)) in frames.iter().enumerate() {
        let frame = match *file {
            "" => json!({ "name": name }),
            file => json!({ "name": name, "file": printable(file) }),
        };
        write!(output, "{}{frame}", separator(index))?;
    }
    writeln!(output, "]}}}}")?;
    output.flush()
}

/// Threads that took turns would cut each other's frames into slivers, so they are kept apart.
fn in_order<'a>(profile: &'a Profile, view: &View) -> Vec<Step<'a>> {
    let mut steps = Vec::from_iter(
        profile
            .steps()
            .filter(|it| it.row.values[view.metric] > 0.0),
    );
    steps.sort_by_key(|step| step.at);
    let (mut threads, mut ranks) = (HashMap::default(), HashMap::default());
    for Step { row, .. } in &steps {
        ranks.entry(row.labels).or_insert_with(|| {
            let thread = profile.labels(row.labels).filter(|it| it.0 != label::STATE);
            let next = threads.len();
            *threads.entry(Vec::from_iter(thread)).or_insert(next)
        });
    }
    steps.sort_by_cached_key(|step| ranks[&step.row.labels]);
    steps
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}
