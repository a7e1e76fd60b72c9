//! The windows of a host with 16 busy cores, drawn from a recording of real programs.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use flame_profile::SampleStats;
use flame_profile::{FrameId, LabelsId, Profile, StackId, formats, label};
use foldhash::HashMap;

use flame_store::{SECOND, Span, Window};

const RECORDING: &[u8] =
    include_bytes!("../../../flame-profile/tests/recordings/stacks.folded.zst");

const HZ: usize = 19;
pub const WINDOW_SECONDS: i64 = 10;
pub const SAMPLES_A_WINDOW: usize = 16 * HZ * WINDOW_SECONDS as usize;

/// These run as several workers for ever. Every other program has a new pid in each window.
const SERVICES: [&str; 3] = ["api", "indexer", "jobs"];
const WORKERS: usize = 4;
/// About when they started, in seconds since 1970.
const STARTED: usize = 1_700_000_000;

/// A recorded stack, split where it leaves all others.
struct Recorded {
    process: FrameId,
    shared: StackId,
    /// Outermost first. Empty unless the stack was seen only once.
    own: Vec<FrameId>,
}

pub struct Replay {
    recording: Profile,
    stacks: Vec<Recorded>,
    /// For each recorded sample, its stack.
    samples: Vec<u32>,
    /// By process, the frames at which its stacks left all others.
    turns: HashMap<FrameId, Vec<FrameId>>,
    random: fastrand::Rng,
}

impl Replay {
    pub fn new() -> Result<Self> {
        let recording = formats::read(RECORDING, &Default::default())?.profile;
        let mut samples_below: HashMap<StackId, f64> = HashMap::default();
        for row in recording.rows() {
            let callers = |&stack: &StackId| recording.pop(stack).map(|(callers, _)| callers);
            for stack in std::iter::successors(Some(row.stack), callers) {
                *samples_below.entry(stack).or_default() += row.values[0];
            }
        }
        let (mut stacks, mut samples) = (Vec::new(), Vec::new());
        let mut turns: HashMap<FrameId, Vec<FrameId>> = HashMap::default();
        for (number, row) in (0..).zip(recording.rows()) {
            let process = recording
                .frames_leaf_first(row.stack)
                .last()
                .expect("a root");
            let (mut shared, mut own) = (row.stack, Vec::new());
            while samples_below[&shared] == 1.0
                && let Some((callers, frame)) = recording.pop(shared)
                && callers != StackId::EMPTY
            {
                own.insert(0, frame);
                shared = callers;
            }
            turns.entry(process).or_default().extend(own.first());
            stacks.push(Recorded {
                process,
                shared,
                own,
            });
            samples.extend(std::iter::repeat_n(number, row.values[0] as usize));
        }
        let random = fastrand::Rng::with_seed(1);
        Ok(Self {
            recording,
            stacks,
            samples,
            turns,
            random,
        })
    }

    /// The share of samples with a stack seen only once is the rate at which new ones still came
    /// when the recording ended (Good and Turing).
    pub fn share_of_new_stacks(&self) -> f64 {
        let once = self.stacks.iter().filter(|stack| !stack.own.is_empty());
        once.count() as f64 / self.samples.len() as f64
    }

    pub fn window(&mut self, second: i64) -> Window {
        self.window_of_host(second, SAMPLES_A_WINDOW, 0, &[])
    }

    /// The same for a host with another load, other pids and labels of its own.
    pub fn window_of_host(
        &mut self,
        second: i64,
        samples: usize,
        first_pid: usize,
        host_labels: &[(&str, &str)],
    ) -> Window {
        let mut copy = Copy {
            first_pid,
            host_labels,
            from: &self.recording,
            to: Profile::cpu(),
            frames: HashMap::default(),
            stacks: HashMap::default(),
            labels: HashMap::default(),
        };
        for _ in 0..samples {
            let recorded =
                &self.stacks[self.samples[self.random.usize(..self.samples.len())] as usize];
            let mut stack = copy.stack(recorded.shared);
            // A stack that was seen once stands for a new one: it takes another turn each time.
            if let Some((_, rest)) = recorded.own.split_first() {
                let turn = self.random.choice(&self.turns[&recorded.process]);
                for &frame in turn.into_iter().chain(rest) {
                    stack = copy.push(stack, frame);
                }
            }
            let labels = copy.labels(recorded.process, self.random.usize(..WORKERS), second);
            copy.to
                .add(labels, stack, &[1.0, (SECOND / HZ as i64) as f64]);
        }
        let length = Duration::from_secs(WINDOW_SECONDS as u64);
        copy.to.duration = Some(length);
        Window {
            span: Span {
                start: second * SECOND,
                end: (second + WINDOW_SECONDS) * SECOND,
            },
            resolution: length,
            profile: copy.to,
            labels: BTreeMap::new(),
            stats: SampleStats {
                samples: samples as u64,
                ..Default::default()
            },
        }
    }
}

/// Moves stacks into a window, and their root frame into its labels.
struct Copy<'a> {
    first_pid: usize,
    host_labels: &'a [(&'a str, &'a str)],
    from: &'a Profile,
    to: Profile,
    frames: HashMap<FrameId, FrameId>,
    stacks: HashMap<StackId, StackId>,
    labels: HashMap<(FrameId, usize), LabelsId>,
}

impl Copy<'_> {
    fn push(&mut self, callers: StackId, frame: FrameId) -> StackId {
        let adopt = || self.to.adopt_frame(self.from, self.from.frame(frame));
        let frame = *self.frames.entry(frame).or_insert_with(adopt);
        self.to.push(callers, frame)
    }

    fn stack(&mut self, stack: StackId) -> StackId {
        if let Some(&known) = self.stacks.get(&stack) {
            return known;
        }
        let Some((callers, frame)) = self.from.pop(stack).filter(|it| it.0 != StackId::EMPTY)
        else {
            return StackId::EMPTY;
        };
        let callers = self.stack(callers);
        let copy = self.push(callers, frame);
        self.stacks.insert(stack, copy);
        copy
    }

    fn labels(&mut self, process: FrameId, worker: usize, second: i64) -> LabelsId {
        *self.labels.entry((process, worker)).or_insert_with(|| {
            let name = self.from.name(self.from.frame(process).function);
            let born = if SERVICES.contains(&name) {
                0
            } else {
                second as usize * 10
            };
            let pid = self.first_pid + born + process.index() * WORKERS + worker;
            let pid = (pid % (1 << 22)).to_string();
            let service = format!("app.service/{name}");
            let build = format!(
                "{:012x}",
                fastrand::Rng::with_seed(process.index() as u64).u64(..1 << 48)
            );
            let started = (STARTED + self.first_pid).to_string();
            let of_its_kind = match SERVICES.contains(&name) {
                true => [(label::STARTED, &*started), (label::STARTER, "app.service")],
                false => [(label::BRIEF, "true"), (label::STARTER, "app.service/jobs")],
            };
            let own = [
                (label::SERVICE, &*service),
                (label::BUILD, &*build),
                (label::PID, &*pid),
                (label::COMM, name),
                (label::THREAD, name),
                (label::UID, "1000"),
                (label::CGROUP, "/system.slice/app.service"),
                (label::UNIT, "app.service"),
            ];
            let own = own.into_iter().chain(of_its_kind);
            (self.to).intern_labels(own.chain(self.host_labels.iter().copied()))
        })
    }
}
