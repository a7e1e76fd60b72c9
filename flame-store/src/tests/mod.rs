mod ages;
mod crashes;
mod cursors;
mod faults;
mod imports;
mod packing;
mod rollups;
mod thinning;
mod upgrade;
mod windows;

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::PathBuf};

use flame_profile::select::{Comparison, LabelMatcher};
use flame_profile::{Frame, FrameKind, StackId};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use tempfile::{TempDir, tempdir};

use super::{manifest::Manifest, *};

/// In the environment of a test's child, the store to write.
const WRITER: &str = "FLAMED_TEST_WRITER";
const HOUR: i64 = 3600;
const LIMITS: Limits = Limits {
    retention: Duration::from_secs(24 * 3600),
    max_bytes: 1 << 30,
};

/// (pid, frames from the root, samples, time)
type Sample = (u8, Vec<u32>, u32, u32);

fn seconds(start: i64, end: i64) -> Span {
    Span {
        start: start * SECOND,
        end: end * SECOND,
    }
}

fn window(start: i64, samples: &[Sample]) -> Window {
    let mut profile = Profile::cpu();
    profile.duration = Some(Duration::from_secs(10));
    for (pid, frames, count, time) in samples {
        let mut stack = StackId::EMPTY;
        for &seed in frames {
            let kinds = [FrameKind::Native, FrameKind::Kernel, FrameKind::Marker];
            let frame = Frame {
                function: profile.intern_name(&format!("fn;\n{}é", seed / 2)),
                module: profile.intern_name(["", "libc.so.6"][seed as usize % 2]),
                file: profile.intern_name(["", "a.c", "b.c"][seed as usize % 3]),
                // The fixtures of format 1, which had none of these, use small seeds.
                build: profile.intern_name(if seed < 100 { "" } else { "0badc0de" }),
                fingerprint: seed / 100,
                folder: profile.intern_name(if seed < 100 { "" } else { "/src/" }),
                start_line: seed / 100,
                line: seed % 4,
                offset: (seed % 5 == 0).then_some(seed),
                kind: kinds[seed as usize % 3],
                inlined: seed % 7 == 0,
            };
            let frame = profile.intern_frame(frame);
            stack = profile.push(stack, frame);
        }
        let labels = profile.intern_labels([("pid", &*pid.to_string()), ("comm", "app")]);
        profile.add(labels, stack, &[(*count).into(), (*time).into()]);
    }
    let stats = SampleStats {
        samples: profile.total(0) as u64,
        lost_samples: 1,
        ..Default::default()
    };
    Window {
        span: seconds(start, start + 10),
        resolution: Duration::from_secs(10),
        profile,
        labels: BTreeMap::new(),
        stats,
    }
}

/// As a daemon that stores nothing meanwhile.
fn run_for(store: &mut Store, seconds: i64) {
    store.prune(Duration::ZERO);
    store.prune(Duration::from_secs(seconds as u64));
}

fn simple(start: i64, count: u32) -> Window {
    window(start, &[(1, vec![1, 2, count], count, count * 50)])
}

/// A window of new names that compress badly.
fn noisy(round: u32, samples: u32) -> Window {
    let noise = |n: u32| n.wrapping_mul(2_654_435_761).rotate_left(n % 32);
    let rows = (round * samples..(round + 1) * samples).map(|n| (1, vec![noise(n)], 1, 1));
    window(i64::from(round) * 10, &rows.collect::<Vec<_>>())
}

fn describe(profile: &Profile) -> BTreeMap<String, Vec<f64>> {
    let frame = |id| {
        let frame = profile.frame(id);
        let names = [frame.function, frame.module, frame.file].map(|name| profile.name(name));
        let added = [frame.build, frame.folder].map(|name| profile.name(name));
        let names = (names, added, frame.fingerprint, frame.start_line);
        (names, frame.line, frame.offset, frame.kind, frame.inlined)
    };
    let rows = profile.rows().map(|row| {
        let frames: Vec<_> = profile.frames_leaf_first(row.stack).map(frame).collect();
        let labels: BTreeMap<_, _> = profile.labels(row.labels).collect();
        (format!("{labels:?} {frames:?}"), row.values.to_vec())
    });
    rows.collect()
}

fn query(start: i64, end: i64, labels: &[(&str, &str)]) -> Query {
    let filters = labels.iter().map(|&(key, value)| LabelMatcher {
        key: key.into(),
        values: vec![value.into()],
        comparison: Comparison::Equal,
        is_negated: false,
    });
    Query {
        range: seconds(start, end),
        filters: filters.collect(),
        slices: 0,
        whole_stacks: false,
        overview: false,
        label_keys: Vec::new(),
        client: None,
    }
}

fn sum(snapshot: &Snapshot, start: i64, end: i64) -> Answer {
    snapshot.answer(&query(start, end, &[]))
}

fn roll_up(store: &mut Store) {
    for job in store.rollup_jobs() {
        store.add_rollup(job.run().unwrap());
    }
}

fn everything(store: &Store, whole_stacks: bool) -> Answer {
    let all = query(0, 1_000_000 * HOUR, &[]);
    store.snapshot().answer(&Query {
        whole_stacks,
        ..all
    })
}

fn samples(store: &Store) -> f64 {
    sum(&store.snapshot(), 0, 1000 * HOUR).profile.total(0)
}

fn open(dir: &TempDir) -> Store {
    Store::open(dir.path(), LIMITS).unwrap()
}

/// A closed store with a shard of 1 + 2 samples and a later one of 4, and the first one's folder.
fn two_shards() -> (TempDir, PathBuf) {
    let dir = tempdir().unwrap();
    let mut store = open(&dir);
    for (start, count) in [(0, 1), (10, 2), (2 * HOUR, 4)] {
        store.append(&simple(start, count)).unwrap();
    }
    let first = dir.path().join("windows/0");
    (dir, first)
}
