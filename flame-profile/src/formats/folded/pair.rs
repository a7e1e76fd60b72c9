//! Two profiles as the two columns of one.

use std::sync::LazyLock;

use regex::Regex;

use super::frames::classify;
use crate::quantity::tidy;
use crate::{Frame, FrameId, LabelsId, Metric, Profile, StackId, View};

static HEX_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("0x[0-9a-fA-F]+").expect("the pattern is valid"));

/// The second of two profiles lacks this column of the first.
#[derive(Debug, thiserror::Error)]
#[error("only the first profile measures `{0}`; choose a metric that both have")]
pub struct MissingMetric(pub String);

/// How [`pair`] makes two profiles alike.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PairOptions {
    /// Scales the first profile to the total of the second. Where all weights are whole numbers,
    /// each stack's is rounded down.
    pub normalize: bool,
    /// Writes hexadecimal numbers in names as `0x...`.
    pub strip_hex: bool,
}

/// A profile with the columns [`Metric::BEFORE`] and [`Metric::AFTER`], and no labels. Its frames
/// are named as `view` shows them. `view.metric` is a column of `before`; that of `after` is found
/// by its name.
///
/// ```
/// use flame_profile::View;
/// use flame_profile::formats::{self, folded};
///
/// let read = |text: &str| formats::read(text.as_bytes(), &Default::default());
/// let (before, after) = (read("a 1\nb 2")?.profile, read("b 5")?.profile);
/// let pair = folded::pair(&before, &after, &View::default(), &Default::default())?;
/// let mut text = Vec::new();
/// folded::write(&pair, &View::default(), &mut text)?;
/// assert_eq!(text, b"a 1 0\nb 2 5\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn pair(
    before: &Profile,
    after: &Profile,
    view: &View,
    options: &PairOptions,
) -> Result<Profile, MissingMetric> {
    let metric = &before.metrics()[view.metric];
    let after_column =
        (after.metric_index(&metric.name)).ok_or_else(|| MissingMetric(metric.name.clone()))?;
    let metrics = [Metric::BEFORE, Metric::AFTER].map(|name| Metric {
        name: name.into(),
        unit: metric.unit.clone(),
    });
    let mut pair = Profile::new(metrics.into());
    // By stack of `pair`. Scaling rounds, so it must come after repeats are added up.
    let mut weights: Vec<[f64; 2]> = Vec::new();
    let sides = [(before, view.metric), (after, after_column)];
    for (side, (profile, column)) in sides.into_iter().enumerate() {
        let stacks = adopt_stacks(&mut pair, profile, view, options);
        weights.resize(pair.stack_table().len() + 1, [0.0; 2]);
        for row in profile.rows() {
            weights[stacks[row.stack.index()].index()][side] += row.values[column];
        }
    }
    let [from, to] = sides.map(|(profile, column)| profile.total(column));
    if options.normalize && from > 0.0 {
        let are_whole = weights.iter().flatten().all(|it| it.fract() == 0.0);
        for [weight, _] in &mut weights {
            let scaled = tidy(*weight * to / from);
            *weight = if are_whole { scaled.trunc() } else { scaled };
        }
    }
    for (stack, both) in weights.iter().enumerate() {
        if *both != [0.0; 2] {
            pair.add(LabelsId::EMPTY, StackId::new(stack), both);
        }
    }
    Ok(pair)
}

/// The id in `pair` of each stack of `source`.
fn adopt_stacks(
    pair: &mut Profile,
    source: &Profile,
    view: &View,
    options: &PairOptions,
) -> Vec<StackId> {
    let adopt = |frame| {
        // As in a folded file, so that such a file can be one of the sides.
        let mut text = view.frame_text(source, frame).replace(';', ":");
        if options.strip_hex {
            text = HEX_NUMBER.replace_all(&text, "0x...").into_owned();
        }
        let (name, kind, inlined) = classify(&text);
        let frame = Frame::new(pair.intern_name(name), kind);
        pair.intern_frame(Frame { inlined, ..frame })
    };
    let frames: Vec<FrameId> = source.frame_table().map(adopt).collect();
    let mut stacks = vec![StackId::EMPTY];
    for (callers, frame) in source.stack_table() {
        stacks.push(pair.push(stacks[callers.index()], frames[frame.index()]));
    }
    stacks
}
