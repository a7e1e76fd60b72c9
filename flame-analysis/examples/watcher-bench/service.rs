//! A service's days: its traffic, bursts, jobs and deploys, and the regressions that are planted in it.

use std::f64::consts::TAU;

use fastrand::Rng;
use flame_profile::{Frame, FrameKind, Profile, StackId, label};
use foldhash::HashMap;

use crate::recordings::Recordings;

pub const HZ: f64 = 19.0;
pub const WINDOW_SECONDS: i64 = 10;
/// In windows, as all times here.
pub const MINUTE: usize = 6;
pub const HOUR: usize = 60 * MINUTE;
pub const DAY: usize = 24 * HOUR;
/// A midnight, in seconds since 1970.
pub const START: i64 = 1_700_006_400;

/// Traffic is so much above its mean at the day's peak, and below it at night.
const DAILY_SWING: f64 = 0.5;
/// The cores that a service's timers take, whatever the traffic.
const HOUSEKEEPING: f64 = 0.02;
const PLANTED_GROWTH: f64 = 0.2;

/// The mean time between two.
const BURSTS: usize = HOUR;
const RUSHES: usize = 8 * HOUR;
const DEPLOYS: usize = 12 * HOUR;

/// Work that comes by the clock.
#[derive(Clone, Copy)]
pub struct Job {
    pub program: &'static str,
    pub cores: f64,
    pub every: usize,
    pub at: usize,
    pub lasts: usize,
    /// Each run starts up to so much later.
    pub delay: usize,
    /// Whether it runs in brief children, and not in the service itself.
    pub is_spawned: bool,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub name: &'static str,
    pub program: &'static str,
    /// On average.
    pub cores: f64,
    pub jobs: &'static [Job],
}

pub struct Service<'a> {
    pub plan: Plan,
    recordings: &'a Recordings,
    heavy: Vec<usize>,
    random: Rng,
    peak: usize,
    /// How far its recording is from its start, and when the service started.
    age: usize,
    started: usize,
    /// The count of deploys, the function that is renamed and the one that is inlined.
    release: (usize, [usize; 2]),
    /// The names in this release, by recorded frame.
    names: HashMap<usize, String>,
    /// Each with its end.
    rush: (f64, usize),
    burst: (f64, usize),
    /// The function that is slower.
    pub planted: Option<usize>,
}

impl<'a> Service<'a> {
    pub fn new(plan: Plan, recordings: &'a Recordings, mut random: Rng) -> Self {
        Self {
            heavy: recordings.heavy_functions(plan.program),
            peak: random.usize(10 * HOUR..20 * HOUR),
            age: random.usize(HOUR..2 * HOUR),
            started: 0,
            release: (0, [usize::MAX; 2]),
            names: HashMap::default(),
            rush: (1.0, 0),
            burst: (0.0, 0),
            planted: None,
            plan,
            recordings,
            random,
        }
    }

    pub fn any_heavy_function(&mut self) -> usize {
        self.heavy[self.random.usize(..self.heavy.len())]
    }

    pub fn deploy(&mut self, now: usize) {
        let (function, way) = (self.any_heavy_function(), self.random.usize(..2));
        self.release.0 += 1;
        self.release.1[way] = function;
        self.names.clear();
        self.started = now;
        if self.recordings.programs[self.plan.program].warm_up > 0 {
            self.age = 0;
        }
    }

    /// What its present release calls a recorded function.
    pub fn name_of(&self, frame: usize) -> String {
        let (name, (number, [renamed, _])) = (&self.recordings.frames[frame], self.release);
        let unnamed = name.strip_suffix(']').and_then(|it| it.split_once("+0x"));
        match unnamed.and_then(|(module, at)| Some((module, usize::from_str_radix(at, 16).ok()?))) {
            Some((module, address)) => format!("{module}+{:#x}]", address + 0x48 * number),
            None if frame == renamed && !name.ends_with("_[k]") => format!("new_{name}"),
            None => name.clone(),
        }
    }

    pub fn add_window(&mut self, now: usize, profile: &mut Profile) {
        let random = &mut self.random;
        if now >= self.rush.1 {
            self.rush = match random.usize(..RUSHES) {
                0 => (1.3 + random.f64(), now + random.usize(5 * MINUTE..HOUR)),
                _ => (1.0, now),
            };
        }
        if now > self.burst.1 + MINUTE / 2 && random.usize(..BURSTS) == 0 {
            self.burst = (0.2 + random.f64(), now + random.usize(1..=5 * MINUTE / 2));
        }
        if random.usize(..DEPLOYS) == 0 {
            self.deploy(now);
        }
        self.age += 1;

        let (plan, recordings) = (self.plan, self.recordings);
        let (samples, drift) = recordings.programs[plan.program].window(self.age - 1);
        let daily = 1.0 + DAILY_SWING * (TAU * (now + DAY - self.peak) as f64 / DAY as f64).cos();
        let cores = plan.cores * daily * self.rush.0 * drift;
        let mut drawn = Vec::new();
        drawn.push((None, self.draw(samples, cores, None)));
        if let Some(planted) = self.planted {
            let warm = &recordings.programs[plan.program].all_warm;
            drawn.push((None, self.draw(warm, PLANTED_GROWTH * cores, Some(planted))));
        }
        let of = |program: &str| recordings.programs[program].window(now).0;
        let housekeeping = HOUSEKEEPING.min(plan.cores);
        drawn.push((Some("on_timer"), self.draw(of("perl"), housekeeping, None)));
        if now < self.burst.1 {
            let cores = self.burst.0 * plan.cores;
            drawn.push((Some("reload"), self.draw(of("indexer"), cores, None)));
        }
        let mut frames = HashMap::default();
        for (root, stacks) in drawn {
            self.add(profile, &mut frames, root, &stacks, None);
        }
        for job in plan.jobs {
            let delay = Rng::with_seed((now / job.every) as u64).usize(..=job.delay);
            if (job.at + delay..job.at + delay + job.lasts).contains(&(now % job.every)) {
                let stacks = self.draw(of(job.program), job.cores, None);
                let child = job.is_spawned.then_some(job.program);
                self.add(profile, &mut frames, Some("run_job"), &stacks, child);
            }
        }
    }

    /// Samples come at random, at the default rate.
    fn draw(&mut self, samples: &[usize], cores: f64, holding: Option<usize>) -> Vec<usize> {
        let (mut left, mut drawn) = (cores * HZ * WINDOW_SECONDS as f64, Vec::new());
        loop {
            let stack = samples[self.random.usize(..samples.len())];
            if holding.is_none_or(|it| self.recordings.stacks[stack].contains(&it)) {
                left += (1.0 - self.random.f64()).ln();
                if left <= 0.0 {
                    return drawn;
                }
                drawn.push(stack);
            }
        }
    }

    fn add(
        &mut self,
        profile: &mut Profile,
        frames: &mut HashMap<usize, flame_profile::FrameId>,
        root: Option<&str>,
        stacks: &[usize],
        child: Option<&str>,
    ) {
        let (name, (release, [_, inlined])) = (self.plan.name, self.release);
        let build = format!("{name}{release}");
        let started = (START + self.started as i64 * WINDOW_SECONDS).to_string();
        let of_its_kind = match child {
            Some(_) => [(label::BRIEF, "true"), (label::STARTER, name)],
            None => [(label::BUILD, &*build), (label::STARTED, &*started)],
        };
        let name = child.unwrap_or(name);
        let labels = [
            (label::SERVICE, name),
            (label::COMM, name),
            (label::OWNER, "1000"),
        ];
        let labels = profile.intern_labels(labels.into_iter().chain(of_its_kind));
        let root = root.map_or(StackId::EMPTY, |root| {
            let frame = Frame::new(profile.intern_name(root), FrameKind::Native);
            let frame = profile.intern_frame(frame);
            profile.push(StackId::EMPTY, frame)
        });
        for &stack in stacks {
            let kept = self.recordings.stacks[stack]
                .iter()
                .filter(|&&it| it != inlined);
            let stack = kept.fold(root, |callers, &number| {
                let frame = frames.entry(number).or_insert_with(|| {
                    let frame = self.frame(number, &build, profile);
                    profile.intern_frame(frame)
                });
                profile.push(callers, *frame)
            });
            profile.add(labels, stack, &[1.0, (1e9 / HZ).round()]);
        }
    }

    fn frame(&mut self, number: usize, build: &str, profile: &mut Profile) -> Frame {
        if !self.names.contains_key(&number) {
            self.names.insert(number, self.name_of(number));
        }
        let text = &*self.names[&number];
        let (name, kind) = match (text.strip_suffix("_[k]"), text.strip_suffix("_[j]")) {
            (Some(name), _) => (name, FrameKind::Kernel),
            (_, Some(name)) => (name, FrameKind::Jit),
            _ if text.ends_with(".java)") => (text, FrameKind::Interpreted),
            _ => (text, FrameKind::Native),
        };
        let mut frame = Frame::new(profile.intern_name(name), kind);
        if let Some((module, _)) = name.strip_prefix('[').and_then(|it| it.split_once("+0x")) {
            frame.module = profile.intern_name(module);
            frame.build = profile.intern_name(&[module, build].concat());
            frame.fingerprint = number as u32 + 1;
        }
        frame
    }
}
