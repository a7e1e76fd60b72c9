//! The watcher, on days of a made-up host.

use fastrand::Rng;
use flame_analysis::verdict::Kind;
use flame_analysis::watch::{Notice, Question, Stretch, Watch};
use flame_profile::{Measure, Profile, Slice, label, memory_marker};

use crate::host::{Host, history};

const WINDOW: i64 = 10_000_000_000;
const HOUR: i64 = 360;
const DAY: i64 = 24 * HOUR;

const API: &str = "api";

/// Half a core.
fn usual() -> Host {
    let api = "main;serve;parse 0.1
        main;serve;route 0.08
        main;serve;price;tax 0.1
        main;serve;price;malloc 0.06
        main;serve;reply;write_[k] 0.14
        main;tick 0.02";
    Host::default().with(API, api)
}

/// By 20% of the service.
fn slower() -> Host {
    usual().scaled(API, "tax", 2.0)
}

/// Times are in windows.
struct Run {
    random: Rng,
    measure: Measure,
    watch: Watch,
    now: i64,
    stored: Vec<(i64, Profile)>,
    /// Each with the end of the window that brought it.
    notices: Vec<(i64, Notice)>,
    reads: std::cell::Cell<usize>,
}

impl Run {
    fn new() -> Self {
        Self::of(Measure::Cpu)
    }

    fn of(measure: Measure) -> Self {
        Self {
            measure,
            random: Rng::with_seed(19),
            watch: Watch::new(measure, WINDOW),
            now: 0,
            stored: Vec::new(),
            notices: Vec::new(),
            reads: 0.into(),
        }
    }

    fn then(mut self, host: &Host, windows: i64) -> Self {
        for _ in 0..windows {
            let profile = match self.measure {
                Measure::Memory => host.exactly(),
                _ => history(&mut self.random, &[(host, 1)]).0,
            };
            self.stored.push((self.now, profile.clone()));
            let window = Stretch::of_window(
                self.measure,
                profile,
                self.now * WINDOW..(self.now + 1) * WINDOW,
            );
            self.now += 1;
            let notices = self.watch.observe(&window, &|question| {
                self.reads.set(self.reads.get() + 1);
                answer(self.measure, &self.stored, question)
            });
            self.notices
                .extend(notices.into_iter().map(|it| (self.now, it)));
        }
        self
    }

    /// Starts a new watcher at `time`.
    fn restart(mut self, time: i64) -> Self {
        let mut told = std::collections::BTreeMap::new();
        told.extend(
            self.notices
                .iter()
                .map(|(_, it)| (it.id, it.change.clone())),
        );
        (self.watch, self.now) = (Watch::new(self.measure, WINDOW), time);
        let history = |question: &Question<'_>| answer(self.measure, &self.stored, question);
        (self.watch).resume(told.into_iter().collect(), time * WINDOW, &history);
        self
    }

    fn told(&self) -> Vec<(Kind, &str)> {
        let verdicts = self.notices.iter().map(|it| &it.1.verdicts[0]);
        (verdicts.map(|it| (it.kind, it.culprit.as_ref().map_or("", |it| &it.function)))).collect()
    }
}

/// It has no history but that of `measure`.
fn answer(measure: Measure, stored: &[(i64, Profile)], question: &Question<'_>) -> Stretch {
    let (mut profile, mut slices) = (Profile::cpu(), Vec::<(std::ops::Range<i64>, Slice)>::new());
    for (time, window) in stored {
        let start = time * WINDOW;
        if question.measure != measure || !question.range.contains(&(start + WINDOW / 2)) {
            continue;
        }
        if slices
            .last()
            .is_none_or(|it| it.0.start / question.slice != start / question.slice)
        {
            slices.push((start..start, Slice::default()));
        }
        let (span, slice) = slices.last_mut().unwrap();
        span.end = start + WINDOW;
        slice.sampled += window.duration.unwrap();
        slice.period = std::time::Duration::from_secs(1) / 19;
        let stacks = profile.adopt_stacks(window);
        for row in window.rows() {
            let labels = profile.intern_labels(window.labels(row.labels));
            let place = profile.add_to_row(labels, stacks[row.stack.index()], row.values);
            slice
                .rows
                .push((place as u32, (row.values[1] / 1e9) as f32));
        }
    }
    profile.duration = Some(slices.iter().map(|it| it.1.sampled).sum());
    let seconds = profile.duration.unwrap().as_secs_f64();
    match question.measure {
        Measure::Cpu => {}
        Measure::Waits => profile.convert(measure.metrics().into(), |it| {
            (it[0], it[1]) = (it[1] / 1e3, it[0])
        }),
        Measure::Memory => profile.convert(measure.metrics().into(), |it| {
            (it[0], it[1]) = (it[1] / seconds, 0.0)
        }),
    }
    Stretch::new(question.measure, profile, slices)
}

const BEGAN: (Kind, &str) = (Kind::Regression, "tax");
const ENDED: (Kind, &str) = (Kind::Improvement, "tax");

#[test]
fn a_regression_is_told_once_within_30_windows_and_again_when_it_ends() {
    for before in 60..63 {
        let run = Run::new().then(&usual(), before).then(&slower(), 2 * HOUR);
        let run = run.then(&usual(), 2 * HOUR);
        assert_eq!(run.told(), [BEGAN, ENDED]);
        let [(found, began), (_, ended)] = &run.notices[..] else {
            unreachable!()
        };
        assert!(found - before <= 30, "found at {found}");
        assert!((began.change.onset / WINDOW).abs_diff(before) <= 4);
        assert!((ended.change.end.unwrap() / WINDOW).abs_diff(before + 2 * HOUR) <= 9);
        assert_eq!(began.id, ended.id);
    }
}

#[test]
fn a_second_regression_is_told_soon_after_the_end_of_the_first() {
    for (function, second) in [
        ("tax", slower()),
        ("parse", usual().scaled(API, "parse", 2.0)),
    ] {
        let run = Run::new().then(&usual(), 90).then(&slower(), 120);
        let second = second.rebuilt(API);
        let run = run.then(&usual(), 90).then(&second, 30);
        assert_eq!(run.told(), [BEGAN, ENDED, (Kind::Regression, function)]);
        let run = run.then(&second, 60).then(&usual().rebuilt(API), 45);
        assert_eq!(run.told()[3..], [(Kind::Improvement, function)]);
    }
}

#[test]
fn a_steady_host_is_never_read() {
    let run = Run::new().then(&usual(), 6 * HOUR);
    assert_eq!((run.told(), run.reads.get()), (vec![], 0));
}

#[test]
fn bursts_traffic_and_moved_cost_are_not_told() {
    let rebuilt = usual().rebuilt(API);
    for (host, windows) in [
        (usual().scaled(API, "tax", 8.0), 17),
        (usual().scaled(API, "serve", 2.5), HOUR),
        (usual().scaled(API, "serve", 0.3), HOUR),
        (rebuilt.clone().renamed(API, "tax", "levy"), HOUR),
        (rebuilt.renamed(API, ";tax", ""), HOUR),
        (usual().with("backup", "main;deflate 0.9"), HOUR),
    ] {
        let run = Run::new().then(&usual(), 90).then(&host, windows);
        assert_eq!(run.then(&usual(), 60).told(), []);
    }
}

#[test]
fn a_burst_of_other_work_delays_no_finding() {
    let burst = |host: Host| host.with(API, "reload;read_config 0.6");
    for [before, during] in [[20, 0], [55, 0], [60, 6], [60, 14]] {
        let run = Run::new().then(&usual(), before);
        let run = match during {
            0 => (run.then(&burst(usual()), 14).then(&usual(), 25)).then(&slower(), 30),
            _ => (run.then(&slower(), during).then(&burst(slower()), 14))
                .then(&slower(), 16 - during),
        };
        assert_eq!(run.told(), [BEGAN], "after {before} and {during} windows");
    }
}

#[test]
fn a_function_that_a_bad_deploy_stopped_inlining_is_not_new_after_the_next() {
    let inlined = usual().renamed(API, ";tax", "");
    let bad = usual().scaled(API, "tax", 12.0).rebuilt(API);
    let mended = usual().labelled(API, label::BUILD, Some("3"));
    let mended = mended.labelled(API, label::STARTED, Some("3000"));
    let run = Run::new().then(&inlined, 90).then(&bad, 120);
    assert_eq!(run.then(&mended, 120).told(), [BEGAN, ENDED]);
}

#[test]
fn a_function_that_is_no_longer_inlined_is_not_told_when_the_traffic_rises_too() {
    let rebuilt = usual()
        .rebuilt(API)
        .renamed(API, "serve;price", "serve;quote;price");
    let run = Run::new().then(&usual(), 90);
    assert_eq!(run.then(&rebuilt.scaled(API, "main", 1.3), HOUR).told(), []);
}

#[test]
fn a_busy_thread_keeps_its_total_and_is_told_all_the_same() {
    let busy = usual().scaled(API, "main", 2.0);
    let slower = slower().scaled(API, "main", 2.0 / 1.2);
    assert_eq!(Run::new().then(&busy, 60).then(&slower, 30).told(), [BEGAN]);
}

#[test]
fn a_small_service_is_told_later() {
    let [usual, slower] = [usual(), slower()].map(|it| it.scaled(API, "main", 0.25));
    let run = Run::new().then(&usual, 2 * HOUR).then(&slower, HOUR);
    assert_eq!(run.told(), [BEGAN]);
}

#[test]
fn a_restart_of_the_watcher_repeats_nothing_and_loses_nothing() {
    let run = Run::new()
        .then(&usual(), 60)
        .then(&slower(), 12)
        .restart(73);
    let run = run.then(&slower(), 18);
    assert_eq!(run.told(), [BEGAN]);
    let run = run.restart(92).then(&slower(), 30).restart(123);
    assert_eq!(run.then(&usual(), 30).told(), [BEGAN, ENDED]);
}

#[test]
fn a_regression_that_returns_is_told_again() {
    let run = Run::new().then(&usual(), 60).then(&slower(), 60);
    let run = run.then(&usual(), 120).then(&slower(), 30);
    assert_eq!(run.told(), [BEGAN, ENDED, BEGAN]);
}

#[test]
fn a_second_regression_is_told_beside_the_first() {
    let both = slower().scaled(API, "parse", 2.5);
    let run = Run::new().then(&usual(), 60).then(&slower(), 30);
    assert_eq!(
        run.then(&both, 60).told(),
        [BEGAN, (Kind::Regression, "parse")]
    );
}

#[test]
fn a_rename_or_a_job_beside_it_ends_no_regression() {
    let renamed = slower().rebuilt(API).renamed(API, "tax", "levy");
    let run = Run::new().then(&usual(), 60).then(&slower(), 90);
    let run = run.then(&slower().with(API, "main;vacuum 0.6"), 17);
    assert_eq!(run.then(&slower(), 90).then(&renamed, HOUR).told(), [BEGAN]);
}

#[test]
fn a_job_is_told_only_at_its_first_run_and_when_it_outlasts_that() {
    let job = usual().with(API, "main;vacuum 0.3");
    let [began, ended] = [Kind::Regression, Kind::Improvement].map(|it| (it, "vacuum"));
    for period in [HOUR, DAY, 7 * DAY] {
        let run_at =
            |run: Run, start, windows| (run.restart(start).then(&usual(), 100)).then(&job, windows);
        let first = run_at(Run::new(), 0, 60).then(&usual(), 60);
        let second = run_at(first, period, 70).then(&usual(), 60);
        assert_eq!(second.told(), [began, ended], "every {period} windows");
        assert_eq!(
            run_at(second, 2 * period, 150).told(),
            [began, ended, began]
        );
    }
}

#[test]
fn a_regression_that_lasts_takes_no_excuse_from_a_job() {
    let job = slower().with(API, "main;vacuum 0.3");
    let night = |run: Run| run.then(&slower(), 100).then(&job, 60).then(&slower(), 40);
    let first = night(Run::new().then(&usual(), 60));
    assert_eq!((first.told().len(), first.told()[0]), (3, BEGAN));
    assert_eq!(night(first.restart(DAY + 60)).told().len(), 3);
}

#[test]
fn work_that_is_excused_without_an_end_hides_no_later_regression() {
    let with = |cores: f64| usual().with(API, &format!("main;audit {cores}"));
    let yesterday = Run::new().then(&usual(), 12).then(&with(0.2), 2 * HOUR);
    let today = yesterday.restart(DAY - 100).then(&usual(), 100);
    let today = today.then(&with(0.2), HOUR);
    assert_eq!(today.told(), []);
    assert_eq!(
        today.then(&with(0.4), 30).told(),
        [(Kind::Regression, "audit")]
    );
}

#[test]
fn yesterdays_bad_deploy_excuses_none_today() {
    let deploy = |run: Run| run.then(&usual(), 100).then(&slower().rebuilt(API), 60);
    let run = deploy(deploy(Run::new()).then(&usual(), 60).restart(DAY));
    assert_eq!(run.told(), [BEGAN, ENDED, BEGAN]);
}

#[test]
fn a_warming_jit_is_not_told_and_hides_no_regression() {
    let warm_up = |mut run: Run, host: Host| {
        for minute in 0..12 {
            let left = 0.75_f64.powi(minute);
            let compiler = format!(
                "CompileBroker::compiler_thread_loop;optimize {}",
                0.5 * left
            );
            let host = host.clone().scaled(API, "parse", 1.0 + 3.0 * left);
            run = run.then(&host.with(API, &compiler).restarted(API), 6);
        }
        run.then(&host.restarted(API), 90)
    };
    let run = || Run::new().then(&usual(), 90);
    assert_eq!(warm_up(run(), usual()).told(), []);
    assert_eq!(warm_up(run(), slower()).told(), [BEGAN]);
}

#[test]
fn another_users_namesake_is_watched_apart() {
    let of = |host: Host, user| host.labelled(API, label::OWNER, Some(user));
    let both = |own| Host([of(own, "1").0, of(usual().scaled(API, "main", 4.0), "2").0].concat());
    let run = Run::new()
        .then(&both(usual()), 60)
        .then(&both(slower()), 30);
    let (
        _,
        Notice {
            change, verdicts, ..
        },
    ) = &run.notices[0];
    assert_eq!((run.told(), &*change.subject.owner), (vec![BEGAN], "1"));
    assert!(verdicts[0].before < 0.6, "{verdicts:?}");
}

#[test]
fn waits_for_a_lock_are_told_and_those_for_work_or_a_turn_are_not() {
    let waiting = |cause: &str, threads| {
        let stacks =
            format!("main;accept;[waits for work] 4\nmain;reserve;[waits {cause}] {threads}");
        Host::default().with(API, &stacks)
    };
    let run = |cause| {
        let run = Run::of(Measure::Waits).then(&waiting(cause, 0.0), 60);
        run.then(&waiting(cause, 1.5), 120)
            .then(&waiting(cause, 0.0), 30)
    };
    for cause in [
        "for a lock",
        "for the disk",
        "for the network",
        "at its cgroup's CPU limit",
    ] {
        let told = [Kind::Regression, Kind::Improvement].map(|it| (it, "reserve"));
        assert_eq!(run(cause).told(), told, "{cause}");
        assert!(run(cause).notices[0].0 <= 90);
    }
    for cause in ["for a timer", "for work", "in the run queue"] {
        assert_eq!(run(cause).told(), [], "{cause}");
    }
    let newcomer = Run::of(Measure::Waits).then(&Host::default(), 60);
    assert_eq!(newcomer.then(&waiting("for the disk", 1.5), 60).told(), []);
}

/// In gigabytes, beside 0.1 that it always has.
fn holding(kept: f64) -> Host {
    Host::default().with(API, &format!("main;load 0.1\nmain;remember {kept}"))
}

fn sizes(sizes: impl Iterator<Item = f64>) -> Run {
    let run = Run::of(Measure::Memory).then(&holding(0.0), 60);
    sizes.fold(run, |run, it| run.then(&holding(it), 1))
}

#[test]
fn a_leak_is_told_once_however_far_it_goes() {
    let run = sizes((1..3 * HOUR).map(|it| 0.004 * it as f64));
    let run = run.then(&holding(0.0).restarted(API), 30);
    assert_eq!(
        run.told(),
        [Kind::Regression, Kind::Improvement].map(|it| (it, "remember"))
    );
    assert!(run.notices[0].0 <= 90);
    assert_eq!(
        sizes([0.5; 30].into_iter()).told(),
        [(Kind::Regression, "remember")]
    );
}

#[test]
fn memory_that_is_given_back_or_that_grows_once_by_little_is_not_told() {
    assert_eq!(sizes([0.06; 200].into_iter()).told(), []);
    assert_eq!(sizes([2.0; 17].into_iter().chain([0.0; 60])).told(), []);
    assert_eq!(
        sizes((0..200).map(|it| 0.01 * f64::from(it % 9))).told(),
        []
    );
}

#[test]
fn kills_for_lack_of_memory_are_told_at_once_and_then_once_an_hour() {
    let weight = memory_marker::WEIGHT_OF_A_KILL / WINDOW as f64;
    let killed = holding(0.0).with(API, &format!("{} {weight}", memory_marker::KILLED));
    let run = sizes([0.5, 1.0].into_iter()).then(&killed, 1);
    let [(63, Notice { verdicts, .. })] = &run.notices[..] else {
        panic!("{:?}", run.notices);
    };
    assert_eq!(verdicts[0].oom_kills, Some((1, 625)));
    assert_eq!(run.told(), [(Kind::Regression, "remember")]);
    let run = run.restart(70).then(&killed, 1);
    assert_eq!(run.notices.len(), 1);
    assert_eq!(run.restart(70 + HOUR).then(&killed, 1).notices.len(), 2);
}
