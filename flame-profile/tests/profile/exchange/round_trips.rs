use std::io::Read;
use std::time::Duration;

use flame_profile::{Frame, FrameKind, Metric, Profile, StackId, Unit, View, formats};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{fold_by, load, view_of};
use crate::fold;

const KINDS: &[FrameKind] = &[
    FrameKind::Native,
    FrameKind::Kernel,
    FrameKind::Jit,
    FrameKind::Interpreted,
    FrameKind::Marker,
];

fn profiles() -> impl Strategy<Value = Profile> {
    let frame = (
        r#"[ab"\\é解 (]{1,2}"#,
        "[mn]?",
        "[fg]?",
        0..3_u32,
        select(KINDS),
        any::<bool>(),
    );
    let row = (vec(frame, 1..6), "[xy]", 1..4000_u32, 1..1_u64 << 40);
    (vec(row, 1..12), 1..1_u64 << 50).prop_map(|(rows, nanoseconds)| {
        let cycles = Metric {
            name: "cycles".into(),
            unit: Unit::Other("ticks".into()),
        };
        let mut profile = Profile::new(vec![Metric::samples(), Metric::time(), cycles]);
        profile.duration = Some(Duration::from_nanos(nanoseconds));
        for (frames, import, quarters, time) in rows {
            let mut stack = StackId::EMPTY;
            for (function, module, file, line, kind, inlined) in frames {
                let [function, module, file] =
                    [function, module, file].map(|it| profile.intern_name(&it));
                let frame = profile.intern_frame(Frame {
                    module,
                    file,
                    line,
                    inlined,
                    ..Frame::new(function, kind)
                });
                stack = profile.push(stack, frame);
            }
            let labels = profile.intern_labels([("import", &*import), ("zone", "eu")]);
            profile.add(
                labels,
                stack,
                &[f64::from(quarters) / 4.0, time as f64, 1.0],
            );
        }
        profile
    })
}

/// All that a profile holds, without its ids.
fn contents(profile: &Profile) -> Vec<String> {
    let rows = profile.rows().map(|row| {
        let frames = profile.frames_leaf_first(row.stack).map(|id| {
            let it = profile.frame(id);
            (
                [it.function, it.module, it.file].map(|name| profile.name(name)),
                it.line,
                it.kind,
                it.inlined,
            )
        });
        let mut labels = Vec::from_iter(profile.labels(row.labels));
        labels.sort_unstable();
        format!("{labels:?} {:?} {:?}", Vec::from_iter(frames), row.values)
    });
    rows.chain([format!("{:?} {:?}", profile.metrics(), profile.duration)])
        .collect()
}

fn as_pprof(profile: &Profile) -> Vec<u8> {
    let (mut compressed, mut bytes) = (Vec::new(), Vec::new());
    formats::pprof::write(profile, &View::default(), &mut compressed).unwrap();
    flate2::read::GzDecoder::new(&compressed[..])
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

fn as_speedscope(profile: &Profile, metric: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    formats::speedscope::write(profile, &view_of(profile, metric), &mut bytes).unwrap();
    bytes
}

/// Its weight is its number of samples.
fn cpuprofiles() -> impl Strategy<Value = (Vec<u8>, usize)> {
    (vec((any::<Index>(), "[ab]?"), 1..20), vec((any::<Index>(), -50..1000), 1..40)).prop_map(|(nodes, samples)| {
        let node = |(id, (parent, name)): (usize, &(Index, String))| {
            json!({"id": id, "parent": (id > 0).then(|| parent.index(id)), "callFrame": {"functionName": name}})
        };
        let file = json!({
            "nodes": Vec::from_iter(nodes.iter().enumerate().map(node)),
            "samples": Vec::from_iter(samples.iter().map(|it| it.0.index(nodes.len()))),
            "timeDeltas": Vec::from_iter(samples.iter().map(|it| it.1)),
        });
        (file.to_string().into_bytes(), samples.len())
    })
}

/// Hands out its bytes in pieces of these sizes.
struct Pieces<'a>(&'a [u8], std::iter::Cycle<std::slice::Iter<'a, usize>>);

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let size = buffer.len().min(*self.1.next().unwrap());
        self.0.read(&mut buffer[..size])
    }
}

#[test]
fn a_column_keeps_its_name_and_unit() {
    let waiting = Metric {
        name: "offcpu".into(),
        unit: Unit::Other("us".into()),
    };
    for metric in [waiting, Metric::unstated(), Metric::samples()] {
        let mut profile = crate::parse("main;nap 1500");
        profile.keep_columns([(0, metric.clone())]);
        for bytes in [as_pprof(&profile), as_speedscope(&profile, &metric.name)] {
            let read = load(bytes).profile;
            assert_eq!((read.metrics(), read.total(0)), (profile.metrics(), 1500.0));
        }
    }
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn pprof_keeps_frames_columns_labels_and_duration(profile in profiles()) {
        prop_assert_eq!(contents(&load(as_pprof(&profile)).profile), contents(&profile));
    }

    #[test]
    fn speedscope_keeps_the_stacks_of_any_column(profile in profiles()) {
        for metric in ["samples", "time", "cycles"] {
            let read = load(as_speedscope(&profile, metric)).profile;
            prop_assert_eq!(fold_by(&read, metric), fold_by(&profile, metric));
            prop_assert!(profile.metrics().contains(&read.metrics()[0]));
        }
    }

    #[test]
    fn a_cpuprofile_loses_no_sample((bytes, samples) in cpuprofiles()) {
        let profile = load(bytes).profile;
        prop_assert_eq!(profile.total(0), samples as f64);
        prop_assert!(profile.rows().all(|row| row.values[1] >= 0.0));
    }

    #[test]
    fn json_that_is_cut_anywhere_is_refused(profile in profiles(), (cpuprofile, _) in cpuprofiles(), at: Index) {
        for (format, bytes) in [("speedscope", as_speedscope(&profile, "time")), ("cpuprofile", cpuprofile)] {
            let mut options = formats::ReadOptions::default();
            options.format = formats::Format::named(format);
            prop_assert!(formats::read(&bytes[..at.index(bytes.len() - 1)], &options).is_err());
        }
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn any_chunking_reads_alike(profile in profiles(), (cpuprofile, _) in cpuprofiles(), sizes in vec(1..9_usize, 1..5)) {
        // The head of a file is read in one piece, so the part that matters must come after it.
        let comment = [&[0x7a, 0x80, 0x80, 0x10][..], &[0; 256 << 10]].concat();
        let padded = |json: Vec<u8>| [&br#"{"pad":""#[..], &vec![b' '; (256 << 10) - 40], br#"","#, &json[1..]].concat();
        for (format, clean, bytes) in [
            ("pprof", as_pprof(&profile), [comment, as_pprof(&profile)].concat()),
            ("speedscope", as_speedscope(&profile, "time"), padded(as_speedscope(&profile, "time"))),
            ("cpuprofile", cpuprofile.clone(), padded(cpuprofile)),
        ] {
            let mut options = formats::ReadOptions::default();
            options.format = formats::Format::named(format);
            let (head, tail) = bytes.split_at(256 << 10);
            let read = formats::read(head.chain(Pieces(tail, sizes.iter().cycle())), &options).unwrap();
            prop_assert_eq!(fold(&read.profile), fold(&load(clean).profile));
        }
    }
}
