//! The watcher's findings, for people and for scripts.

use anyhow::Result;
use flame_proto::v1::{Finding, FindingsResponse, TimeRange};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::daemon::timestamp;
use crate::time::{Clock, Range};

/// `status` lists those that last, and others up to this many in all.
const FEW: usize = 5;

/// The range of `status`. Its end allows for a daemon whose clock is ahead.
pub fn recent(clock: &Clock) -> Result<Range> {
    let day = SignedDuration::from_hours(24);
    Ok(Range {
        start: clock.now().checked_sub(day)?,
        end: clock.now().checked_add(day)?,
    })
}

pub fn as_json(finding: &Finding) -> Value {
    let moment = |wire| timestamp(wire).map(|it| it.to_string());
    let range = |wire: Option<TimeRange>| {
        wire.map(|it| json!({ "start": moment(it.start), "end": moment(it.end) }))
    };
    json!({
        "id": finding.id,
        "ends": Some(finding.ends).filter(|id| *id != 0),
        "at": moment(finding.at),
        "found": moment(finding.found),
        "lasting": finding.lasting,
        "service": finding.service,
        "resource": finding.resource,
        "function": Some(&finding.function).filter(|it| !it.is_empty()),
        "text": finding.text,
        "before": range(finding.before),
        "after": range(finding.after),
        "verdicts": serde_json::from_str::<Value>(&finding.verdicts_json).unwrap_or_default(),
    })
}

/// When it happened, and what.
pub fn line(finding: &Finding, clock: &Clock) -> String {
    let at = clock.show_briefly(finding.at.unwrap_or_default().seconds);
    let since = if finding.lasting { "since" } else { "at" };
    format!("{since} {at}, {}", finding.text)
}

pub fn status_as_json(watcher: &FindingsResponse) -> Value {
    json!({
        "watching": watcher.watching,
        "findings": watcher.findings.iter().map(as_json).collect::<Value>(),
        "webhook": watcher.webhook.as_ref().map(|it| json!({
            "sent": it.sent,
            "refused": it.refused,
            "waiting": it.waiting,
            "problem": Some(&it.problem).filter(|problem| !problem.is_empty()),
        })),
    })
}

/// Each with its topic.
pub fn status_lines(watcher: &FindingsResponse) -> Vec<(&'static str, String)> {
    let (all, clock) = (&watcher.findings, Clock::system());
    let lasting = all.iter().filter(|it| it.lasting).count();
    let mut others = all.iter().filter(|it| !it.lasting);
    let mut shown = Vec::from_iter(all.iter().filter(|it| it.lasting));
    shown.extend(others.by_ref().take(FEW.saturating_sub(lasting)));
    let summary = match (watcher.watching, all.len()) {
        (false, _) => "off".into(),
        (true, 0) => "no finding in the last day".into(),
        (true, count) => {
            let noun = if count == 1 { "finding" } else { "findings" };
            let more = others.next().map_or("", |_| "; `changes` lists all");
            format!("{count} {noun} in the last day, {lasting} lasting{more}")
        }
    };
    let mut lines = vec![("watcher", summary)];
    lines.extend(shown.into_iter().map(|it| ("finding", line(it, &clock))));
    if let Some(it) = &watcher.webhook {
        let (sent, refused, waiting) = (it.sent, it.refused, it.waiting);
        let counts = format!("{sent} sent, {refused} refused, {waiting} waiting");
        lines.push(("webhook", counts));
        lines.extend((!it.problem.is_empty()).then(|| ("problem", it.problem.clone())));
    }
    lines
}
