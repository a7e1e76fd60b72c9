//! From a notice to a finding.

use std::ops::Range;

use flame_analysis::{
    verdict::{Kind, Verdict},
    watch::Notice,
};
use flame_profile::{KERNEL_SUFFIX, Measure};
use flame_proto::v1;
use flame_store::{SECOND, Span, WallTime};
use jiff::{Timestamp, tz::TimeZone};

use crate::{findings::Entry, wire};

/// Names are any user's, and can be of any length.
const LONGEST_NAME: usize = 300;
const MOST_CALLERS: usize = 128;

/// `birth` is the store's running time.
pub fn entry(mut notice: Notice, measure: Measure, now: WallTime, birth: i64) -> Entry {
    let names_kernel = notice.verdicts.iter().any(names_kernel);
    notice.verdicts.iter_mut().for_each(shorten);
    let Notice {
        id,
        is_end,
        change,
        ranges,
        verdicts,
    } = notice;
    let (verdict, end) = (&verdicts[0], change.end.filter(|_| is_end));
    let line = verdict.line(&clock);
    let metric = &measure.metrics()[0];
    let json = verdicts.iter().map(|it| it.to_json(metric, &clock));
    let [before, after] = ranges.map(|Range { start, end }| Some(wire::range(Span { start, end })));
    let culprit = verdict
        .culprit
        .as_ref()
        .filter(|_| verdict.kind != Kind::LessWork);
    let finding = v1::Finding {
        id: end.map_or(id, |_| Notice::new_id()),
        ends: end.map_or(0, |_| id),
        at: Some(wire::timestamp(end.unwrap_or(change.onset))),
        found: Some(wire::timestamp(now)),
        lasting: false,
        service: verdict.service.clone().unwrap_or_default(),
        resource: measure.name().into(),
        function: culprit.map(|it| it.function.clone()).unwrap_or_default(),
        text: match end {
            Some(_) => format!(
                "{line}; the regression of {} is over",
                clock(change.onset / SECOND)
            ),
            None => line,
        },
        before,
        after,
        verdicts_json: serde_json::Value::from_iter(json).to_string(),
    };
    Entry {
        finding,
        birth,
        reader: change.subject.owner.parse().ok().filter(|_| !names_kernel),
        is_unsent: false,
        change: end.is_none().then(|| change.into()),
    }
}

/// With its date and zone, as it is read elsewhere and on other days.
fn clock(seconds: i64) -> String {
    let moment = Timestamp::from_second(seconds).unwrap_or_default();
    (moment.to_zoned(TimeZone::system()).strftime("%F %H:%M %Z")).to_string()
}

fn names_kernel(verdict: &Verdict) -> bool {
    let of_culprit = (verdict.culprit.iter()).flat_map(|it| it.path.iter().chain([&it.function]));
    (of_culprit.chain(&verdict.rival)).any(|it| it.ends_with(KERNEL_SUFFIX))
}

fn shorten(verdict: &mut Verdict) {
    verdict.children.truncate(MOST_CALLERS);
    let of_culprit = verdict.culprit.iter_mut().flat_map(|it| {
        it.path.drain(..it.path.len().saturating_sub(MOST_CALLERS));
        (it.path.iter_mut().chain(&mut it.caller)).chain([&mut it.function])
    });
    let others =
        (verdict.service.iter_mut().chain(&mut verdict.rival)).chain(&mut verdict.children);
    for name in of_culprit.chain(others) {
        if let Some((end, _)) = name.char_indices().nth(LONGEST_NAME) {
            name.replace_range(end.., "…");
        }
    }
}
