//! Fills the store in the given folder with four made-up days, for the browser tests.
//!
//! | Hours ago | What happened to one of twelve services |
//! |---|---|
//! | 80 to 77 | Nothing was sampled. |
//! | 48 | `shop` got a new build, in which `apply_discounts` takes three times as long. |
//! | 24 | `nginx.service` was restarted, and the histories of waits and memory began. |
//! | 12 | `auth` began to wait for a lock in `check_token`, which is a finding. |
//! | 6 | `cache` began to keep memory in `remember`. |
//! | 2 | One of its processes was killed for that. |

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use flame_profile::{Frame, FrameKind, Profile, SampleStats, StackId, WaitReason, memory_marker};
use flame_proto::v1;
use flame_store::{Limits, SECOND, Span, Store, Window};

const HOUR: i64 = 3600;
const WINDOW: i64 = 600;
const HZ: f64 = 19.0;
const OTHERS: &str = "postgres redis auth search mailer billing cache queue metrics backup";
const LIMITS: Limits = Limits {
    retention: Duration::from_hours(30 * 24),
    max_bytes: 1 << 30,
};

/// As much of the daemon's `Entries` as lists one finding.
#[derive(prost::Message)]
struct Entries {
    #[prost(message, required, tag = "1")]
    entry: Entry,
}

#[derive(prost::Message)]
struct Entry {
    #[prost(message, required, tag = "1")]
    finding: v1::Finding,
}

/// One window, while it is filled.
struct Scene<'a> {
    start: i64,
    /// That of the four days.
    end: i64,
    profile: Profile,
    random: &'a mut fastrand::Rng,
}

fn main() -> Result<()> {
    let folder = PathBuf::from(
        env::args_os()
            .nth(1)
            .context("give the folder of a new store")?,
    );
    let end = jiff::Timestamp::now().as_second() / WINDOW * WINDOW;
    let store = fill(&folder, end, 96, cpu)?;
    fill(&folder.join("offcpu"), end, 24, waits)?;
    fill(&folder.join("memory"), end, 24, memory)?;

    let ago = |hours: i64| {
        Some(flame_proto::Timestamp {
            seconds: end - hours * HOUR,
            nanos: 0,
        })
    };
    let range = |start, end| {
        Some(v1::TimeRange {
            start: ago(start),
            end: ago(end),
        })
    };
    let finding = v1::Finding {
        id: 1,
        at: ago(12),
        found: ago(11),
        service: "auth".into(),
        resource: "waiting".into(),
        text: "auth: <b>check_token</b> waits for a lock".into(),
        before: range(15, 12),
        after: range(12, 9),
        ..Default::default()
    };
    Ok(store.findings_file().write(&Entries {
        entry: Entry { finding },
    })?)
}

fn fill(folder: &Path, end: i64, hours: i64, play: fn(&mut Scene)) -> Result<Store> {
    let (mut store, random) = (
        Store::open(folder, LIMITS)?,
        &mut fastrand::Rng::with_seed(1),
    );
    let length = Duration::from_secs(WINDOW as u64);
    for start in (end - hours * HOUR..end).step_by(WINDOW as usize) {
        let mut scene = Scene {
            start,
            end,
            profile: Profile::cpu(),
            random,
        };
        if scene.since(80).is_some() && scene.since(77).is_none() {
            continue;
        }
        scene.profile.duration = Some(length);
        play(&mut scene);
        store.append(&Window {
            span: Span {
                start: start * SECOND,
                end: (start + WINDOW) * SECOND,
            },
            resolution: length,
            profile: scene.profile,
            labels: Default::default(),
            stats: SampleStats::default(),
        })?;
    }
    while let Some(job) = store.rollup_jobs().into_iter().next() {
        store.add_rollup(job.run()?);
    }
    Ok(store)
}

fn cpu(scene: &mut Scene) {
    scene.add(
        "shop",
        &["apply_discounts"],
        scene.since(48).map_or(0.1, |_| 0.3),
    );
    scene.add("shop", &["parse_order"], 0.2);
    scene.add("shop", &["render_receipt"], 0.15);
    scene.add("nginx.service", &["write_response"], 0.3);
    for (place, service) in OTHERS.split(' ').enumerate() {
        scene.add(
            service,
            &[&format!("{service}_work")],
            0.2 - 0.018 * place as f64,
        );
    }
}

fn waits(scene: &mut Scene) {
    let blocked = scene.since(12).map_or(0.2, |_| 4.0);
    scene.add("auth", &["check_token", WaitReason::Lock.marker()], blocked);
    scene.add("postgres", &["flush_log", WaitReason::Disk.marker()], 0.5);
    scene.add(
        "mailer",
        &["pause_between_rounds", WaitReason::Timer.marker()],
        50.0,
    );
}

fn memory(scene: &mut Scene) {
    let leaked = scene
        .since(6)
        .map_or(0.0, |it| (scene.start - it) as f64 / HOUR as f64);
    scene.add("cache", &["remember"], 0.1 + 0.3 * leaked);
    scene.add("postgres", &["load_pages"], 1.5);
    if scene.since(2) == Some(scene.start) {
        scene.add_row(
            "cache",
            &[memory_marker::KILLED],
            [1.0, memory_marker::WEIGHT_OF_A_KILL],
        );
    }
}

impl Scene<'_> {
    /// The time so many hours before the end, if that has come.
    fn since(&self, hours: i64) -> Option<i64> {
        Some(self.end - hours * HOUR).filter(|&it| it <= self.start)
    }

    /// `level` is in cores, threads or gigabytes.
    fn add(&mut self, service: &str, calls: &[&str], level: f64) {
        let mean = level * HZ * WINDOW as f64;
        let samples = (mean + mean.sqrt() * (3.4 * self.random.f64() - 1.7)).round();
        let stack = [&["_start", "__libc_start_main", "main", "serve"], calls].concat();
        self.add_row(service, &stack, [samples, samples * 1e9 / HZ]);
    }

    fn add_row(&mut self, service: &str, names: &[&str], values: [f64; 2]) {
        let (started, build) = match service {
            "shop" => (self.since(48), self.since(48).map_or("a", |_| "b")),
            "nginx.service" => (self.since(24), "c"),
            _ => (None, "d"),
        };
        let (started, profile) = (
            started.unwrap_or(self.end - 1000 * HOUR).to_string(),
            &mut self.profile,
        );
        let labels = profile.intern_labels([
            ("service", service),
            ("comm", service),
            ("started", &started),
            ("build", build),
        ]);
        let mut stack = StackId::EMPTY;
        for name in names {
            let kind = if name.starts_with('[') {
                FrameKind::Marker
            } else {
                FrameKind::Native
            };
            let frame = Frame::new(profile.intern_name(name), kind);
            let frame = profile.intern_frame(frame);
            stack = profile.push(stack, frame);
        }
        profile.add(labels, stack, &values);
    }
}
