//! The pprof that Pyroscope needs: dated, with Go's sample types, and with no labels, since each set
//! of those would become a series.

use std::time::Duration;

use flame_profile::{LabelsId, Metric, Profile, StackCopies, StackId, View, formats::pprof};

use crate::export::delivery::{Part, period};

const MILLISECOND: i64 = 1_000_000;

pub fn encode(part: &Part) -> Vec<u8> {
    let cpu = Metric {
        name: "cpu".into(),
        ..Metric::time()
    };
    let (whole, mut series) = (part.profile, Profile::new(vec![Metric::samples(), cpu]));
    series.duration = Some(Duration::from_nanos(
        part.span.end.abs_diff(part.span.start),
    ));
    let mut copies = StackCopies::new(whole.stack_count());
    for row in &part.rows {
        let stack = copies.copy(whole, row.stack, StackId::EMPTY, |callers, frame| {
            let frame = series.adopt_frame(whole, whole.frame(frame));
            series.push(callers, frame)
        });
        series.add(LabelsId::EMPTY, stack, row.values);
    }
    let timing = pprof::Timing {
        // Profiles of one series and one moment could be taken for replicas of each other.
        start: part.span.start + i64::from(part.nth) * MILLISECOND,
        period: period(&part.rows) as i64,
    };
    let (mut view, mut bytes) = (View::default(), Vec::new());
    view.metric = 1;
    pprof::write_plain(&series, &view, Some(timing), &mut bytes)
        .expect("a vector takes every write");
    bytes
}
