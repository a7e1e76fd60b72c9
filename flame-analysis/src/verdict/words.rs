//! A verdict as a sentence.

use flame_profile::Measure;

use super::report::{Culprit, Kind, Verdict};
use crate::Basis;

const CHILDREN_NAMED: usize = 3;

/// A larger one rests on a few samples of the first side.
const LARGEST_FACTOR: f64 = 50.0;

/// A service that ends so far above its mean size is told with both.
const STILL_RISING: f64 = 1.1;

impl Verdict {
    /// The service's totals, as in `0.20 → 0.28 cores`.
    pub fn amounts(&self) -> String {
        match self.kind {
            Kind::Moved => "unchanged".into(),
            // It lived too briefly to be weighed.
            _ if self.oom_kills.is_some() && self.before + self.after == 0.0 => {
                "size unknown".into()
            }
            _ => self.basis.describe_pair(self.before, self.after),
        }
    }

    /// What happened. `clock` shows a time, given in seconds since 1970.
    pub fn sentence(&self, clock: &dyn Fn(i64) -> String) -> String {
        let (event, basis) = (self.event(clock), self.basis);
        let mut sentence = match (self.kind, &self.culprit) {
            _ if basis == Basis::Rate(Measure::Memory) => self.of_memory(clock),
            _ if self.waits.is_some() => self.of_waits(),
            (Kind::Moved, _) => {
                return match event {
                    Some(event) => format!("{event} moved cost between functions"),
                    None => "cost only moved between functions".into(),
                };
            }
            (Kind::New, _) => self.of_newcomer(),
            (Kind::Gone, _) => "gone, or idle now".into(),
            (kind, None) if basis == Basis::Share => {
                let verb = if kind.is_growth() { "grew" } else { "fell" };
                format!(
                    "its share {verb} as a whole; shares cannot tell whether it or the others changed"
                )
            }
            (Kind::Regression | Kind::Improvement, Some(culprit)) => {
                self.of_culprit(culprit, basis)
            }
            (kind, Some(culprit)) => {
                let work = if kind.is_growth() { "more" } else { "less" };
                format!(
                    "{work} of the same work, or perhaps {}",
                    self.change_of(culprit, basis)
                )
            }
            (kind, None) if self.has_exception => {
                let work = if kind.is_growth() { "more" } else { "less" };
                format!("{work} of the same work in its other parts")
            }
            (kind, None) => match (kind.is_growth(), self.children.is_empty()) {
                (true, true) => "more of the same work: every part grew alike".into(),
                (false, true) => "less of the same work: every part fell alike".into(),
                (true, false) => "more work".into(),
                (false, false) => "less work".into(),
            },
        };
        sentence += &event.map_or(String::new(), |event| format!(", after {event}"));
        if !self.children.is_empty() {
            let named = &self.children[..self.children.len().min(CHILDREN_NAMED)];
            let others = if named.len() < self.children.len() {
                " and others"
            } else {
                ""
            };
            sentence += &format!(
                "; the time is that of its children {}{others}",
                named.join(", ")
            );
        }
        sentence
    }

    /// The service, its totals and the sentence, in one line.
    pub fn line(&self, clock: &dyn Fn(i64) -> String) -> String {
        let sentence = self.sentence(clock);
        match (&self.service, self.basis) {
            (Some(service), Basis::Rate(_)) => {
                format!("{service} ({}): {sentence}", self.amounts())
            }
            (Some(service), Basis::Share) => format!("{service}: {sentence}"),
            (None, _) => sentence,
        }
    }

    fn event(&self, clock: &dyn Fn(i64) -> String) -> Option<String> {
        let has_restarted = self.restarted == Some(true);
        let what = match self.build_changed {
            Some(true) => "a new build",
            _ if has_restarted => "a restart",
            _ => return None,
        };
        let when = self.started.filter(|_| has_restarted);
        Some(when.map_or(what.into(), |time| format!("{what} at {}", clock(time))))
    }

    fn of_waits(&self) -> String {
        let Some((reason, of_all)) = self.waits else {
            return String::new();
        };
        let is_load = matches!(self.kind, Kind::MoreWork | Kind::LessWork);
        let ([before, after], who) = match &self.culprit {
            Some(it) if self.certain || is_load => ([it.before, it.after], subject(it)),
            Some(it) => ([it.before, it.after], format!("probably {}", subject(it))),
            None => (of_all, "it".into()),
        };
        let waits = format!("waits {}", reason.phrase());
        let work = if self.kind.is_growth() {
            "more"
        } else {
            "less"
        };
        match self.kind {
            _ if is_load && !self.certain => format!(
                "{work} of the same work, or perhaps {who} {waits} {} as long",
                times(of_all[1] / of_all[0])
            ),
            _ if is_load => format!("{work} of the same work, so {who} {waits} {work} often"),
            _ if after > LARGEST_FACTOR * before => {
                format!("{who} now {waits}, and hardly did before")
            }
            _ if before > LARGEST_FACTOR * after => format!("{who} no longer {waits}"),
            _ => format!("{who} {waits} {} as long", times(after / before)),
        }
    }

    fn of_memory(&self, clock: &dyn Fn(i64) -> String) -> String {
        let (amount, doubt) = (
            |it: f64| self.basis.describe(it.abs()),
            if self.certain { "" } else { "probably " },
        );
        let culprit = (self.culprit.as_ref())
            .map(|it| (format!("{doubt}{}", subject(it)), amount(it.delta())));
        if let Some((count, at)) = self.oom_kills {
            let times = if count > 1 {
                format!("{count} times, last ")
            } else {
                String::new()
            };
            // Means would take in the time after the kill.
            let cause = self
                .culprit
                .as_ref()
                .zip(self.peaks)
                .map(|(it, [all, own])| {
                    let [more, all] = [own - it.before, all].map(amount);
                    format!(
                        "; it had reached {all}, and {doubt}{} had taken {more} more",
                        subject(it)
                    )
                });
            return format!(
                "killed for lack of memory {times}at about {}{}",
                clock(at),
                cause.unwrap_or_default()
            );
        }
        let latest = self.latest.filter(|it| *it > STILL_RISING * self.after);
        let latest = latest.map_or(String::new(), |it| {
            format!("; the service ended at {}", amount(it))
        });
        match (self.kind, culprit) {
            (Kind::New, Some((who, _))) => {
                format!("new; most of its memory was taken by {who}{latest}")
            }
            (Kind::New, None) => format!("new{latest}"),
            (Kind::Gone, _) => "gone".into(),
            (Kind::MoreWork, _) => "more memory for more of the same work".into(),
            (Kind::LessWork, _) => "less memory for less of the same work".into(),
            (Kind::Regression, Some((who, amount))) => {
                format!("{who} took {amount} more memory, which stayed{latest}")
            }
            (Kind::Regression, None) => format!(
                "it took more memory, which stayed, and no one call touched most of that{latest}"
            ),
            (_, Some((who, amount))) => format!("{who} holds {amount} less memory"),
            (_, None) => "it holds less memory".into(),
        }
    }

    fn of_newcomer(&self) -> String {
        match self.culprit.as_ref().filter(|_| self.children.is_empty()) {
            Some(culprit) => format!("new, or idle before; mostly in {}", subject(culprit)),
            None => "new, or idle before".into(),
        }
    }

    fn of_culprit(&self, culprit: &Culprit, basis: Basis) -> String {
        if let Some(rival) = &self.rival {
            let way = if self.kind.is_growth() {
                "faster"
            } else {
                "slower"
            };
            return format!(
                "{}, unless it is {rival} that got {way}",
                self.change_of(culprit, basis)
            );
        }
        let doubt = if self.certain { "" } else { "probably " };
        let work = self
            .work
            .filter(|_| basis == Basis::CORES && !self.has_kept_its_total());
        let work = work.map_or(String::new(), |factor| match factor > 1.0 {
            true => format!(", while the rest grew to {}", times(factor)),
            false => format!(", while the rest fell to {}", times(factor)),
        });
        format!("{doubt}{}{work}", self.change_of(culprit, basis))
    }

    /// A thread that is always busy does less work when it slows down, which is no news.
    fn has_kept_its_total(&self) -> bool {
        self.delta().abs() < self.size() / 2.0
    }

    fn change_of(&self, culprit: &Culprit, basis: Basis) -> String {
        let subject = match culprit.is_own_code && culprit.unnamed.is_none() {
            true => format!("the own code of {}", culprit.function),
            false => subject(culprit),
        };
        let factor = culprit.after / culprit.before / self.work.unwrap_or(1.0);
        match [culprit.before, culprit.after] {
            [0.0, after] => format!(
                "{subject} now takes {}, and took none",
                basis.describe(after)
            ),
            [before, 0.0] => format!(
                "{subject} took {}, and now takes none",
                basis.describe(before)
            ),
            // Shares say how much a function has of the whole, and nothing of its speed.
            [before, after] if basis == Basis::Share => {
                let verb = if after > before { "grew" } else { "fell" };
                let [before, after] = [before, after].map(|it| basis.describe(it));
                format!("{subject} {verb} from {before} to {after} of all")
            }
            [_, after] if factor > LARGEST_FACTOR => {
                format!(
                    "{subject} now takes {}, and took next to none",
                    basis.describe(after)
                )
            }
            _ => format!("{subject} takes {} as long", times(factor)),
        }
    }
}

fn subject(culprit: &Culprit) -> String {
    match (&culprit.unnamed, &culprit.caller) {
        (Some(_), Some(caller)) => format!("{}, below {caller},", culprit.function),
        _ => culprit.function.clone(),
    }
}

fn times(factor: f64) -> String {
    match factor {
        ..0.95 => format!("{factor:.2}×"),
        ..9.95 => format!("{factor:.1}×"),
        _ => format!("{factor:.0}×"),
    }
}
