use std::time::Duration;

use flame_profile::{Frame, FrameKind, Profile, StackId};
use prost::Message;

use crate::{InvalidProfile, ProfileReceiver, profile_chunks, send::CHUNK_BYTES, v1};

fn profile(rows: u32) -> Profile {
    let mut profile = Profile::cpu();
    profile.duration = Some(Duration::from_millis(1500));
    for row in 0..rows {
        let mut stack = StackId::EMPTY;
        for (name, kind) in [(row % 7, FrameKind::Native), (row, FrameKind::Kernel)] {
            let frame = Frame {
                module: profile.intern_name("libc.so.6"),
                build: profile.intern_name(["", "0badc0de"][name as usize % 2]),
                fingerprint: name % 4,
                folder: profile.intern_name("/src/"),
                line: name % 3,
                start_line: name % 2,
                offset: (name % 2 == 0).then_some(name),
                inlined: name % 5 == 0,
                ..Frame::new(profile.intern_name(&format!("function_{name}")), kind)
            };
            let frame = profile.intern_frame(frame);
            stack = profile.push(stack, frame);
        }
        let labels = profile.intern_labels([("pid", (row % 11).to_string().as_str())]);
        profile.add(labels, stack, &[row.into(), 0.5]);
    }
    profile
}

fn receive(chunks: impl IntoIterator<Item = v1::ProfileChunk>) -> Result<Profile, InvalidProfile> {
    let mut receiver = ProfileReceiver::default();
    for chunk in chunks {
        receiver.push(chunk)?;
    }
    receiver.finish()
}

fn describe(profile: &Profile) -> Vec<String> {
    let frame = |id| {
        let frame = profile.frame(id);
        let names =
            [frame.function, frame.module, frame.file, frame.folder].map(|name| profile.name(name));
        let names = (names, profile.name(frame.build), frame.fingerprint);
        (
            names,
            [frame.line, frame.start_line],
            frame.offset,
            frame.kind,
            frame.inlined,
        )
    };
    let rows = profile.rows().map(|row| {
        let frames: Vec<_> = profile.frames_leaf_first(row.stack).map(frame).collect();
        let labels: Vec<_> = profile.labels(row.labels).collect();
        format!("{labels:?} {frames:?} {:?}", row.values)
    });
    rows.collect()
}

#[test]
fn a_large_profile_crosses_whole_in_bounded_chunks() {
    let sent = profile(20_000);
    let chunks: Vec<_> = profile_chunks(&sent).collect();
    assert!(chunks.len() > 2);
    assert!(chunks.iter().all(|c| c.encoded_len() < CHUNK_BYTES + 1024));
    let received = receive(chunks).unwrap();
    assert_eq!(describe(&received), describe(&sent));
    assert_eq!(received.duration, sent.duration);
}

#[test]
fn samples_cross_in_order_with_their_times() {
    let mut sent = profile(2);
    let rows = Vec::from_iter(sent.rows().map(|row| (row.labels, row.stack)));
    sent.keep_order();
    for (row, at) in [(1, Some(7)), (0, Some(0)), (1, None)] {
        let (labels, stack) = rows[row];
        sent.add_at(at.map(Duration::from_nanos), labels, stack, &[1.0, 2.0]);
    }

    let received = receive(profile_chunks(&sent)).unwrap();

    let steps = received.steps().map(|step| {
        let pid = received.label(step.row.labels, "pid").unwrap();
        (pid, step.at.map(|at| at.as_nanos()))
    });
    let expected = [("1", Some(7)), ("0", Some(0)), ("1", None)];
    assert_eq!(Vec::from_iter(steps), expected);
}

#[test]
fn an_empty_profile_keeps_its_columns() {
    let received = receive(profile_chunks(&Profile::cpu())).unwrap();
    assert!(received.is_empty());
    assert_eq!(received.metrics(), Profile::cpu().metrics());
}

#[test]
fn bad_chunks_are_errors() {
    type Damage = fn(&mut v1::ProfileChunk);
    let cases: [(Damage, &str); 9] = [
        (|c| c.header = None, "no header"),
        (|c| c.frames[0].module = 999, "name 999"),
        (|c| c.stacks[0].callers = 1, "stack 1"),
        (|c| c.stacks[0].frame = 999, "frame 999"),
        (|c| c.label_sets[0].labels[0].value = 999, "name 999"),
        (|c| c.rows[0].labels = 999, "label set 999"),
        (|c| c.rows[0].stack = 999, "stack 999"),
        (|c| c.rows[0].values.clear(), "2 finite values"),
        (|c| c.rows[0].values[0] = f64::NAN, "2 finite values"),
    ];
    for (damage, expected) in cases {
        let mut chunk = profile_chunks(&profile(3)).next().unwrap();
        damage(&mut chunk);
        let error = receive([chunk]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
