use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Builder};
use std::time::Instant;

use flame_scope::{Recorder, begin, scope};

use crate::lines::{lines, pause, weight};

#[test]
fn threads_are_roots_and_namesakes_are_apart_only_in_time_order() {
    let recorder = Recorder::new();
    let work = || {
        scope!(in recorder, "work");
        pause(1);
    };
    thread::scope(|threads| {
        for _ in 0..2 {
            let named = Builder::new().name("pool".into());
            named.spawn_scoped(threads, work).unwrap().join().unwrap();
        }
        threads.spawn(work);
    });
    let stacks = |snapshot| Vec::from_iter(lines(&snapshot).into_iter().map(|it| it.0));
    let totals = stacks(recorder.snapshot());
    assert_eq!((totals.len(), &*totals[0]), (2, "pool;work"));
    let number = totals[1].strip_prefix("thread-").unwrap();
    assert!(number.strip_suffix(";work").unwrap().parse::<u64>().is_ok());
    let chart = stacks(recorder.snapshot().in_time_order());
    assert_eq!(chart, ["pool;work", "pool (2);work", &totals[1]]);
}

#[test]
fn an_open_scope_counts_up_to_the_snapshot_and_stops_with_its_thread() {
    let (recorder, meeting) = (Recorder::new(), Barrier::new(2));
    let while_open = thread::scope(|threads| {
        let waiter = threads.spawn(|| {
            begin!(in recorder, "waiting");
            meeting.wait();
            meeting.wait();
        });
        meeting.wait();
        pause(5);
        let snapshot = recorder.snapshot();
        meeting.wait();
        waiter.join().unwrap();
        snapshot
    });
    assert!(weight(&while_open, ";waiting") >= 5000);
    assert!(while_open.losses().is_empty());
    assert!(weight(&while_open.in_time_order(), ";waiting") >= 5000);

    let ended = recorder.snapshot();
    pause(2);
    assert_eq!(lines(&recorder.snapshot()), lines(&ended));
    assert_eq!(ended.losses().mismatches, 1);
}

#[test]
fn snapshots_of_busy_threads_are_always_possible_records() {
    const THREADS: u64 = 3;
    let (recorder, done, start) = (Recorder::new(), AtomicBool::new(false), Instant::now());
    let snapshots = thread::scope(|threads| {
        for _ in 0..THREADS {
            threads.spawn(|| {
                while !done.load(Relaxed) {
                    scope!(in recorder, "a");
                    scope!(in recorder, "b");
                }
            });
        }
        let take = |_| {
            pause(10);
            (recorder.snapshot(), start.elapsed().as_micros() as u64)
        };
        let snapshots = Vec::from_iter((0..10).map(take));
        done.store(true, Relaxed);
        snapshots
    });
    let at_rest = weight(&recorder.snapshot(), "");
    assert!((1..=THREADS * start.elapsed().as_micros() as u64).contains(&at_rest));
    for (snapshot, elapsed) in snapshots {
        // The two stacks of a running thread are read one after the other, so they can overlap.
        assert!(weight(&snapshot, "") <= 2 * THREADS * elapsed);
        let chart = lines(&snapshot.in_time_order());
        assert!(chart.iter().map(|it| it.1).sum::<u64>() <= THREADS * elapsed);
        let is_possible = |stack: &str| matches!(stack.split_once(';'), Some((_, "a" | "a;b")));
        assert!(chart.iter().all(|it| is_possible(&it.0)));
    }
}
