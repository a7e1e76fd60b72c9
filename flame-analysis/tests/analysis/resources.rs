//! Verdicts on waits and memory, alone and beside those on CPU time.

use std::time::Duration;

use fastrand::Rng;
use flame_analysis::at_causes;
use flame_analysis::diff::{Comparison, OomKills, Resources};
use flame_analysis::verdict::{Kind, Verdict};
use flame_profile::{
    Frame, FrameKind, Measure, Profile, Slice, StackId, View, WaitReason, label, top,
};

use crate::host::poisson;
use crate::parse;

const WINDOWS: usize = 6;
const SECONDS: f64 = 10.0;
const LOCK: &str = "main;reserve;pthread_mutex_lock;[waits for a lock]";
const PEER: &str = "main;ask;[waits for the network]";

/// A stack of the service `shop`, and its level in each window: cores, threads or gigabytes.
type Load<'a> = (&'a str, [f64; WINDOWS]);

fn side(measure: Measure, loads: &[Load], random: &mut Rng) -> (Profile, Vec<Slice>) {
    let mut profile = Profile::new(measure.metrics().into());
    profile.duration = Some(Duration::from_secs_f64(SECONDS * WINDOWS as f64));
    let labels = profile.intern_labels([(label::SERVICE, "shop"), (label::COMM, "shop")]);
    let period = if measure == Measure::Cpu {
        1.0 / 19.0
    } else {
        1.0
    };
    let slices = (0..WINDOWS).map(|window| {
        let rows = loads.iter().filter_map(|(stack, levels)| {
            let count = poisson(random, levels[window] * SECONDS / period) as f64;
            let (values, seconds) = match measure {
                Measure::Cpu => ([count, count * period * 1e9], count * period),
                Measure::Waits => ([count * 1e6, count], count),
                Measure::Memory => (
                    [levels[window] * 1e9 / WINDOWS as f64, 0.0],
                    levels[window] * SECONDS,
                ),
            };
            let stack = stack.split(';').fold(StackId::EMPTY, |callers, name| {
                let kind = if name.starts_with('[') {
                    FrameKind::Marker
                } else {
                    FrameKind::Native
                };
                let frame = Frame::new(profile.intern_name(name), kind);
                let frame = profile.intern_frame(frame);
                profile.push(callers, frame)
            });
            (seconds > 0.0).then(|| {
                (
                    profile.add_to_row(labels, stack, &values) as u32,
                    seconds as f32,
                )
            })
        });
        Slice {
            rows: rows.collect(),
            sampled: Duration::from_secs_f64(SECONDS),
            period: Duration::from_secs_f64(period),
            ..Slice::default()
        }
    });
    let slices = slices.collect();
    (profile, slices)
}

fn compare(measure: Measure, loads: [&[Load]; 2], seed: u64) -> Comparison {
    let mut random = Rng::with_seed(seed);
    let [before, after] = loads.map(|it| side(measure, it, &mut random));
    Comparison::with_slices(&before.0, &after.0, [before.1, after.1], &View::default()).unwrap()
}

fn gist(verdicts: &[Verdict]) -> Vec<(Kind, Option<&str>)> {
    Vec::from_iter(
        verdicts
            .iter()
            .map(|it| (it.kind, it.culprit.as_ref().map(|it| &*it.function))),
    )
}

#[test]
fn a_lock_is_blamed_on_its_caller_and_idle_threads_never_are() {
    let loads = |lock, idle| {
        [
            (LOCK, [lock; WINDOWS]),
            (PEER, [2.0; WINDOWS]),
            ("main;nap;[waits for a timer]", [idle; WINDOWS]),
        ]
    };
    let found = (0..100).filter(|&seed| {
        let comparison = compare(Measure::Waits, [&loads(0.05, 1.0), &loads(0.8, 50.0)], seed);
        gist(comparison.verdicts()) == [(Kind::Regression, Some("reserve"))]
            && comparison.verdicts()[0].waits.unwrap().0 == WaitReason::Lock
    });
    assert!(found.count() >= 90);
    let alarms = (0..300).filter(|&seed| {
        !(compare(Measure::Waits, [&loads(0.3, 1.0), &loads(0.3, 50.0)], seed).verdicts())
            .is_empty()
    });
    assert!(alarms.count() <= 3);
}

#[test]
fn a_wait_that_began_late_is_told_and_one_that_passed_is_not() {
    let verdicts = |after| {
        compare(
            Measure::Waits,
            [&[(LOCK, [0.05; WINDOWS])], &[(LOCK, after)]],
            1,
        )
        .verdicts()
        .len()
    };
    assert_eq!(verdicts([0.0, 0.0, 0.0, 0.0, 6.0, 6.0]), 1);
    assert_eq!(verdicts([0.0, 12.0, 0.0, 0.0, 0.0, 0.0]), 0);
}

#[test]
fn a_wait_that_began_at_the_end_of_the_first_side_is_told() {
    for seed in 0..20 {
        let sides = [[0.1, 0.1, 0.1, 0.1, 0.1, 3.0], [3.0; WINDOWS]].map(|it| [(LOCK, it)]);
        let comparison = compare(Measure::Waits, [&sides[0], &sides[1]], seed);
        assert_eq!(
            gist(comparison.verdicts()),
            [(Kind::Regression, Some("reserve"))]
        );
    }
}

#[test]
fn a_leak_that_has_hardly_moved_the_mean_is_told() {
    let sides = [[0.01; WINDOWS], [0.01, 0.01, 0.01, 0.01, 0.03, 0.1]];
    let [before, after] = sides.map(|it| [("main;remember", it)]);
    let comparison = compare(Measure::Memory, [&before, &after], 1);
    assert_eq!(
        gist(comparison.verdicts()),
        [(Kind::Regression, Some("remember"))]
    );
}

#[test]
fn a_collector_is_not_blamed_for_the_pages_that_it_touches() {
    let with = |kept| [("start;v8::internal::Scavenger::Process", [kept; WINDOWS])];
    let comparison = compare(Measure::Memory, [&with(0.01), &with(0.2)], 1);
    assert_eq!(gist(comparison.verdicts()), [(Kind::Regression, None)]);
}

#[test]
fn a_few_samples_of_cpu_time_make_no_wait_surely_that_of_more_traffic() {
    let sure = (0..200).filter(|&seed| {
        let of = |measure, stack, levels: [f64; 2]| {
            let [before, after] = levels.map(|it| [(stack, [it; WINDOWS])]);
            compare(measure, [&before, &after], seed)
        };
        let all = Resources {
            cpu: Some(&of(Measure::Cpu, "main", [0.008; 2])),
            waits: Some(&of(Measure::Waits, PEER, [2.0, 5.0])),
            ..Resources::default()
        };
        (all.verdicts().iter()).any(|it| it.kind == Kind::MoreWork && it.certain)
    });
    assert!(sure.count() <= 2);
}

#[test]
fn waits_that_grow_with_the_traffic_are_no_regression() {
    let waits = compare(
        Measure::Waits,
        [&[(PEER, [2.0; WINDOWS])], &[(PEER, [6.0; WINDOWS])]],
        1,
    );
    let beside_cores = |after: f64| {
        let cpu = compare(
            Measure::Cpu,
            [&[("main", [0.2; WINDOWS])], &[("main", [after; WINDOWS])]],
            1,
        );
        let all = Resources {
            cpu: Some(&cpu),
            waits: Some(&waits),
            ..Resources::default()
        };
        Vec::from_iter(all.verdicts().iter().map(|it| it.kind))
    };
    assert_eq!(beside_cores(0.6), [Kind::MoreWork]);
    assert_eq!(beside_cores(0.2), [Kind::Regression]);
}

#[test]
fn a_service_with_few_samples_of_cpu_time_is_not_blamed_for_its_traffic() {
    let regressions = |threads: f64, cores: f64| {
        let blamed = (0..300).filter(|&seed| {
            let of = |measure, stack, levels: [f64; 2]| {
                let [before, after] = levels.map(|it| [(stack, [it; WINDOWS])]);
                compare(measure, [&before, &after], seed)
            };
            let all = Resources {
                cpu: Some(&of(Measure::Cpu, "main", [0.015, cores])),
                waits: Some(&of(Measure::Waits, PEER, [2.0, threads])),
                ..Resources::default()
            };
            all.verdicts().iter().any(|it| it.kind == Kind::Regression)
        });
        blamed.count()
    };
    assert!(regressions(4.8, 0.03) < 3);
    assert!(regressions(10.0, 0.015) >= 270);
}

#[test]
fn only_memory_that_stayed_is_blamed_unless_its_process_was_killed() {
    let loads = |kept, files| {
        [
            ("main;remember;malloc", kept),
            ("[origin unknown]", [0.02; WINDOWS]),
            ("[files and shared memory]", [files; WINDOWS]),
        ]
    };
    let memory = |before, after, files| {
        compare(
            Measure::Memory,
            [&loads(before, 0.01), &loads(after, files)],
            1,
        )
    };
    let (none, teeth) = ([0.0; WINDOWS], [0.1, 0.5, 0.1, 0.1, 0.1, 0.1]);
    let blamed = [(Kind::Regression, Some("remember"))];

    let leak = memory(
        [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
        [0.7, 0.8, 0.9, 1.0, 1.1, 1.2],
        0.01,
    );
    assert_eq!(gist(leak.verdicts()), blamed);
    let json = leak.verdicts()[0].to_json(&Measure::Memory.metrics()[0], &|_| String::new());
    assert_eq!(
        (&json["resource"], &json["delta"]),
        (&"memory".into(), &600e6.into())
    );
    let large = |kept| {
        [
            ("[origin unknown]", [0.6; WINDOWS]),
            ("main;remember", [kept; WINDOWS]),
        ]
    };
    assert_eq!(
        gist(compare(Measure::Memory, [&large(0.0), &large(0.08)], 1).verdicts()),
        blamed
    );
    assert_eq!(memory(none, none, 2.0).verdicts(), []);
    assert_eq!(
        memory(teeth, [0.3, 0.5, 0.1, 0.3, 0.5, 0.4], 0.01).verdicts(),
        []
    );

    let passed = memory(none, [0.2, 0.4, 0.6, 0.0, 0.0, 0.0], 0.01);
    assert_eq!(passed.verdicts(), []);
    let kills = [OomKills {
        service: "shop".into(),
        count: 1,
        at: 7,
    }];
    let verdicts = Resources {
        memory: Some(&passed),
        kills: &kills,
        ..Resources::default()
    }
    .verdicts();
    assert_eq!(gist(&verdicts), blamed);
    assert_eq!(
        verdicts[0].sentence(&|it| it.to_string()),
        "killed for lack of memory at about 7; it had reached 601 MiB, and remember had taken 572 MiB more"
    );
    let never_weighed = Resources {
        kills: &kills,
        ..Resources::default()
    };
    assert_eq!(
        never_weighed.verdicts()[0].line(&|it| it.to_string()),
        "shop (size unknown): killed for lack of memory at about 7"
    );
}

#[test]
fn a_table_of_folded_waits_names_the_users_call_and_its_reason() {
    let waits = parse(
        "work (shop.py);Queue.get (queue.py);Condition.wait (threading.py);PyThread_acquire_lock_timed;futex_wait_[k];__schedule_[k] 900
pay (shop.py);Semaphore.acquire (threading.py);Condition.wait (threading.py);futex_wait_[k];__schedule_[k] 60
main;post;std::sys::sync::mutex::futex::Mutex::lock_contended;futex_wait_[k];__schedule_[k] 50
main;flush;fsync;ext4_sync_file_[k];__schedule_[k] 40
fetch (shop.py);tcp_recvmsg_[k];__schedule_[k] 30
Cart#add (shop.rb);Thread::Mutex#synchronize;pthread_cond_wait;__schedule_[k] 25
sum (shop.py);take_gil;pthread_cond_timedwait;__schedule_[k] 20
Cart.add (Cart.java);java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject.await (AbstractQueuedSynchronizer.java);__schedule_[k] 10
",
    );
    let view = View::default();
    let table = top(&at_causes(&waits, &view).unwrap(), &view);
    let expected = [
        "pay (shop.py) [waits for a lock]",
        "post [waits for a lock]",
        "flush [waits for the disk]",
        "fetch (shop.py) [waits for the network]",
        "Cart#add (shop.rb) [waits for a lock]",
        "sum (shop.py) [waits for the interpreter lock]",
        "work (shop.py) [waits for work]",
        "Cart.add (Cart.java) [waits for work]",
    ];
    assert_eq!(
        Vec::from_iter(table.iter().take(8).map(|it| &it.function)),
        expected
    );
    assert!(at_causes(&parse("main;spin 5\n"), &view).is_none());
}
