//! The thread that looks at each closed window, and keeps what it finds.

mod ask;
mod wording;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use anyhow::Result;
use flame_analysis::watch::{Question, Stretch, Watch};
use flame_profile::{Measure, Profile, label};
use flame_store::{SECOND, WallTime, Window, nanos};

use crate::{clock::Moment, columns, findings::Findings, history::Histories};

/// If more wait, the watcher goes without the newest. The store has them all.
const WAITING_WINDOWS: usize = 32;

/// Findings age also while no window comes, as when the watcher is off.
const PRUNING_PAUSE: Duration = Duration::from_secs(10);

/// After a longer stop, the last windows before it no longer say what is usual.
const LONGEST_STOP: i64 = 6 * 3600 * SECOND;

struct Watched {
    measure: Measure,
    watch: Watch,
    /// The end of the last window that was stored before it began.
    resumed: WallTime,
}

/// Without `is_watching`, it only has the findings age.
pub fn start(
    histories: &Histories,
    findings: Findings,
    window: Duration,
    is_watching: bool,
) -> Result<()> {
    let (sender, windows) = mpsc::sync_channel(WAITING_WINDOWS);
    let (measures, now) = (Measure::ALL.into_iter(), Moment::now().wall);
    let watched = measures.filter(|_| is_watching).filter_map(|measure| {
        let (recorder, sender) = (histories.of(measure)?, sender.clone());
        let mut locked = recorder.lock();
        locked.on_stored = Some(Box::new(move |it| _ = sender.try_send((measure, it))));
        let newest = locked.store().snapshot().span().map(|it| it.end);
        drop(locked);
        Some(Watched {
            measure,
            watch: Watch::new(measure, nanos(window)),
            resumed: newest.unwrap_or(now).clamp(now - LONGEST_STOP, now),
        })
    });
    let (watched, histories) = (watched.collect(), histories.clone());
    thread::Builder::new()
        .name("watcher".into())
        .spawn(move || {
            let _keeps_it_open = sender;
            run(watched, &windows, &findings, &histories);
        })?;
    Ok(())
}

fn run(
    mut watched: Vec<Watched>,
    windows: &Receiver<(Measure, Window)>,
    findings: &Findings,
    histories: &Histories,
) {
    let running_time = || histories.cpu.lock().store().running_time();
    for it in &mut watched {
        let told = findings.changes(it.measure);
        (it.watch).resume(told, it.resumed, &|question| read(histories, question));
    }
    flame_store::release_free_memory();
    loop {
        findings.prune(running_time());
        let Ok((measure, window)) = windows.recv_timeout(PRUNING_PAUSE) else {
            continue;
        };
        let Some(it) = watched.iter_mut().find(|it| it.measure == measure) else {
            continue;
        };
        let (window, has_read) = (as_stored(measure, window), std::cell::Cell::new(false));
        let history = |question: &Question<'_>| {
            has_read.set(true);
            read(histories, question)
        };
        // The log has the panic, and the next window may well do without.
        let notices = catch_unwind(AssertUnwindSafe(|| it.watch.observe(&window, &history)));
        for notice in notices.unwrap_or_default() {
            let entry = wording::entry(notice, measure, Moment::now().wall, running_time());
            let (id, text) = (entry.finding.id, &entry.finding.text);
            match entry.finding.ends {
                0 => tracing::warn!(finding = id, "{text}"),
                ends => tracing::info!(finding = id, ends, "{text}"),
            }
            findings.add(entry);
        }
        if has_read.get() {
            flame_store::release_free_memory();
        }
    }
}

fn read(histories: &Histories, question: &Question<'_>) -> Stretch {
    let snapshot = (histories.of(question.measure)).map(|it| it.lock().store().snapshot());
    let mut answer = snapshot
        .map(|it| ask::ask(it, question))
        .unwrap_or_default();
    columns::as_answered(&mut answer, question.measure);
    ask::stretch(answer, question.measure)
}

/// In the store, a daemon's own `--label service=…` replaces the sampler's.
fn as_stored(measure: Measure, window: Window) -> Stretch {
    let (mut profile, given) = (window.profile, &window.labels);
    if label::OF_SERVICES.iter().any(|it| given.contains_key(*it)) {
        let sampled = std::mem::replace(&mut profile, Profile::cpu());
        let stacks = profile.adopt_stacks(&sampled);
        profile.duration = sampled.duration;
        for row in sampled.rows() {
            let kept = sampled
                .labels(row.labels)
                .filter(|it| !given.contains_key(it.0));
            let labels =
                profile.intern_labels(kept.chain(given.iter().map(|it| (&**it.0, &**it.1))));
            profile.add(labels, stacks[row.stack.index()], row.values);
        }
    }
    Stretch::of_window(measure, profile, window.span.start..window.span.end)
}
