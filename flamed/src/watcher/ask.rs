//! Answering the watcher's questions from the store.

use flame_analysis::watch::{Question, Stretch};
use flame_profile::{
    Measure, label,
    select::{Comparison, LabelMatcher},
};
use flame_store::{Answer, Query, Snapshot, Span};

pub fn ask(snapshot: Snapshot, question: &Question<'_>) -> Answer {
    let (start, end) = (question.range.start, question.range.end);
    // The store cuts into slices only the time that it has.
    let held = (snapshot.span()).map_or(0, |it| it.end.min(end) - it.start.max(start));
    let wanted = [
        (label::OWNER, question.owner),
        (label::SERVICE, question.service),
    ];
    let filters = wanted.into_iter().filter_map(|(key, value)| {
        Some(LabelMatcher {
            key: key.into(),
            values: vec![value?.into()],
            comparison: Comparison::Equal,
            is_negated: false,
        })
    });
    let keys = label::OF_SERVICES
        .into_iter()
        .chain([label::OWNER, label::COMM]);
    snapshot.without_imports().answer(&Query {
        range: Span { start, end },
        filters: filters.collect(),
        slices: (held.max(1) as u64).div_ceil(question.slice as u64) as u32,
        whole_stacks: true,
        overview: false,
        label_keys: keys.map(String::from).collect(),
        client: None,
    })
}

pub fn stretch(mut answer: Answer, measure: Measure) -> Stretch {
    // The grain is in nanoseconds of CPU time.
    if measure == Measure::Cpu {
        answer.profile.thinning = answer.thinning;
    }
    let slices = answer.slices.into_values().map(|(span, mut slice)| {
        slice.thinning = answer.thinning;
        (span.start..span.end, slice)
    });
    Stretch::new(measure, answer.profile, slices.collect())
}
