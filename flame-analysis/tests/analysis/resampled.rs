//! The statistics on real recordings, thinned from 999 Hz to 19 Hz. `--nocapture` shows the counts.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use fastrand::Rng;
use flame_analysis::changes;
use flame_analysis::diff::Comparison;
use flame_analysis::verdict::{Kind, Verdict};
use flame_profile::Slice;
use flame_profile::{Frame, FrameKind, Profile, StackId, View, label};

use crate::host::poisson;

/// The part of the recorded samples that 19 Hz would have taken.
const THINNING: f64 = HZ / 999.0;
const HZ: f64 = 19.0;
const WINDOW: Duration = Duration::from_secs(10);
const WINDOWS: usize = 90;
const FIVE_MINUTES: usize = 30;

/// The process under a steady load. The others work in bursts.
const SERVICE: &str = "api";

static TEXT: LazyLock<String> = LazyLock::new(|| {
    let packed = include_bytes!("../../../flame-profile/tests/recordings/windows.folded.zst");
    String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap()
});

/// The process and function of each sample, in each window.
type Windows = Vec<Vec<[&'static str; 2]>>;

struct Recording {
    service: Windows,
    bursts: Windows,
    /// The service's hottest function in each window, relative to its mean.
    hottest: Vec<f64>,
}

static RECORDING: LazyLock<Recording> = LazyLock::new(|| {
    let [mut service, mut bursts] = [(); 2].map(|()| vec![Vec::new(); WINDOWS]);
    let mut series: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for line in TEXT.lines() {
        let (stack, samples) = line.rsplit_once(' ').unwrap();
        let frames: Vec<&str> = stack.split(';').collect();
        let [window, samples] = [frames[0], samples].map(|it| it.parse::<usize>().unwrap());
        let sample = [frames[1], frames[frames.len() - 1]];
        let mut windows = &mut bursts;
        if sample[0] == SERVICE {
            series.entry(sample[1]).or_insert_with(|| vec![0; WINDOWS])[window] += samples;
            windows = &mut service;
        }
        windows[window].extend(std::iter::repeat_n(sample, samples));
    }
    let total = |series: &Vec<usize>| series.iter().sum::<usize>();
    let hottest = series.into_values().max_by_key(total).unwrap();
    let mean = total(&hottest) as f64 / WINDOWS as f64;
    let hottest = hottest
        .iter()
        .map(|&samples| samples as f64 / mean)
        .collect();
    Recording {
        service,
        bursts,
        hottest,
    }
});

#[derive(Clone, Copy, Debug)]
struct Host {
    /// Bursts always keep their recorded order.
    has_bursts: bool,
    /// The recording machine was shared, so the service's cost drifted fourfold. Drawing its
    /// windows at random keeps their spread and makes it steady.
    drifts: bool,
    /// How many times the recorded load it runs. Under more, bursts stand out more from noise.
    load: f64,
}

const STEADY: Host = Host {
    has_bursts: false,
    drifts: false,
    load: 1.0,
};
const BURSTY: Host = Host {
    has_bursts: true,
    ..STEADY
};
const BUSY: Host = Host {
    load: 16.0,
    ..BURSTY
};
const DRIFTING: Host = Host {
    drifts: true,
    ..BURSTY
};

fn blames_the_planted(verdict: &Verdict) -> bool {
    (verdict.culprit.as_ref()).is_some_and(|it| it.function == "planted")
}

impl Host {
    /// Consecutive windows, going round the recording. `planted` gives the mean cores in each of a
    /// function that varies as the service's hottest does.
    fn sample(self, random: &mut Rng, first: usize, planted: &[f64]) -> (Profile, Vec<Slice>) {
        let (mut profile, mut slices) = (Profile::cpu(), Vec::new());
        profile.duration = Some(WINDOW * planted.len() as u32);
        for (place, cores) in planted.iter().enumerate() {
            let in_order = (first + place) % WINDOWS;
            let of_service = if self.drifts {
                in_order
            } else {
                random.usize(..WINDOWS)
            };
            let expected = cores * RECORDING.hottest[of_service] * HZ * WINDOW.as_secs_f64();
            let mut samples = vec![[SERVICE, "planted"]; poisson(random, expected)];
            let bursts = self.has_bursts.then(|| &RECORDING.bursts[in_order]);
            for recorded in bursts.into_iter().chain([&RECORDING.service[of_service]]) {
                let count = poisson(random, recorded.len() as f64 * THINNING * self.load);
                samples.extend((0..count).map(|_| recorded[random.usize(..recorded.len())]));
            }
            let mut rows = Vec::new();
            samples.sort_unstable();
            for same in samples.chunk_by(|a, b| a == b) {
                let labels = profile.intern_labels([(label::COMM, same[0][0])]);
                let stack = same[0].into_iter().fold(StackId::EMPTY, |callers, name| {
                    let frame = Frame::new(profile.intern_name(name), FrameKind::Native);
                    let frame = profile.intern_frame(frame);
                    profile.push(callers, frame)
                });
                let values = [1.0, 1e9 / HZ].map(|each| each * same.len() as f64);
                let row = profile.add_to_row(labels, stack, &values);
                rows.push((row as u32, (values[1] / 1e9) as f32));
            }
            slices.push(Slice {
                rows,
                sampled: WINDOW,
                period: Duration::from_secs_f64(1.0 / HZ),
                hidden_seconds: 0.0,
                thinning: Default::default(),
            });
        }
        (profile, slices)
    }

    /// Two stretches of five minutes that do not overlap.
    fn compare(self, random: &mut Rng, cores: [f64; 2], knows_windows: bool) -> Comparison {
        let first = random.usize(..WINDOWS);
        let second = first + random.usize(FIVE_MINUTES..=WINDOWS - FIVE_MINUTES);
        let before = self.sample(random, first, &[cores[0]; FIVE_MINUTES]);
        let after = self.sample(random, second, &[cores[1]; FIVE_MINUTES]);
        let slices = if knows_windows {
            [before.1, after.1]
        } else {
            Default::default()
        };
        Comparison::with_slices(&before.0, &after.0, slices, &View::default()).unwrap()
    }

    fn shifts(self, random: &mut Rng, planted: impl Fn(usize) -> f64) -> Vec<changes::Event> {
        let (first, planted) = (
            random.usize(..WINDOWS),
            Vec::from_iter((0..WINDOWS).map(planted)),
        );
        let (profile, slices) = self.sample(random, first, &planted);
        changes::find(&profile, &slices, &View::default())
    }

    fn percent(self, what: &str, trials: usize, trial: impl Fn(&mut Rng) -> bool) -> usize {
        let mut random = Rng::with_seed(4);
        let count = (0..trials).filter(|_| trial(&mut random)).count();
        println!("{what}: {count} of {trials} on {self:?}");
        count * 100 / trials
    }

    fn false_alarms(self, trials: usize, knows_windows: bool) -> usize {
        self.percent("false alarms", trials, |random| {
            let comparison = self.compare(random, [0.02; 2], knows_windows);
            comparison
                .changes()
                .iter()
                .any(|change| change.is_significant())
                || !comparison.process_turnover().is_empty()
                || !comparison.stack_turnover().is_empty()
                || comparison.growth_with_callees().is_some()
        })
    }

    fn false_regressions(self, trials: usize) -> usize {
        let mut random = Rng::with_seed(4);
        let mut is_alarm = || {
            let comparison = self.compare(&mut random, [0.02; 2], true);
            comparison
                .verdicts()
                .iter()
                .any(|it| it.kind == Kind::Regression)
        };
        let count = (0..trials).filter(|_| is_alarm()).count();
        println!("false regressions: {count} of {trials} on {self:?}");
        count
    }

    fn growth_comes_first(self, trials: usize) -> usize {
        self.percent("growth first", trials, |random| {
            let comparison = self.compare(random, [0.02, 0.05], true);
            let first = (comparison.verdicts().iter()).find(|it| it.kind == Kind::Regression);
            first.is_some_and(blames_the_planted)
        })
    }

    fn steps_placed(self, trials: usize) -> usize {
        self.percent("steps placed", trials, |random| {
            let step = random.usize(30..=60);
            let mut shifts = self.shifts(random, |at| if at < step { 0.02 } else { 0.07 });
            shifts.retain(|event| blames_the_planted(&event.verdicts[0]));
            matches!(&*shifts, [event] if event.slice.abs_diff(step) <= 6 && event.verdicts[0].kind == Kind::Regression)
        })
    }
}

#[test]
fn at_most_5_percent_of_like_periods_differ() {
    assert!(BURSTY.false_alarms(40, true) <= 5);
}

#[test]
fn growth_from_2_to_5_percent_of_a_core_comes_first() {
    assert!(BURSTY.growth_comes_first(40) >= 95);
}

#[test]
fn a_step_is_placed_within_a_minute() {
    assert_eq!(BURSTY.steps_placed(4), 100);
}

#[test]
fn an_episode_has_a_start_and_an_end() {
    let episode = |at| if (40..55).contains(&at) { 0.5 } else { 0.02 };
    let shifts = STEADY.shifts(&mut Rng::with_seed(4), episode);
    assert_eq!(
        Vec::from_iter(shifts.iter().map(|shift| shift.slice)),
        [40, 55]
    );
}

#[test]
#[ignore = "takes minutes"]
fn false_alarms_are_rare_in_many_trials_and_common_with_sampling_noise_alone() {
    let alarms = [STEADY, BURSTY, DRIFTING, BUSY].map(|host| host.false_alarms(100, true));
    assert!(BURSTY.false_alarms(100, false) > 25);
    assert!(alarms.iter().all(|&percent| percent <= 5), "{alarms:?}");
}

#[test]
#[ignore = "takes minutes"]
fn growth_and_steps_are_found_in_many_trials() {
    let found = [STEADY, BURSTY, DRIFTING].map(|host| host.growth_comes_first(200));
    let placed = BURSTY.steps_placed(20);
    let false_shifts = [STEADY, BURSTY].map(|host| {
        host.percent("false shifts", 20, |random| {
            !host.shifts(random, |_| 0.02).is_empty()
        })
    });
    assert!(
        found[0] >= 95 && found[1] >= 95 && found[2] >= 90,
        "{found:?}"
    );
    assert!(placed >= 95 && false_shifts.iter().all(|&percent| percent <= 5));
}

#[test]
#[ignore = "takes minutes"]
fn under_1_percent_of_like_periods_are_called_a_regression() {
    let alarms = [STEADY, BURSTY, DRIFTING, BUSY].map(|host| host.false_regressions(200));
    assert!(alarms.iter().sum::<usize>() < 8, "{alarms:?}");
}
