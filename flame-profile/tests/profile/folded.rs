use std::io::{self, Read, Write};

use flame_profile::formats::{self, Loaded, MAX_DEPTH, ReadError, Warning};
use flame_profile::{Frame, FrameKind, LabelsId, Profile, StackId, View};

use crate::{fold, fold_with, parse};

const CLEAN: &str = "main;größe 2\nmain;parse 3\n";

fn read(input: impl Read) -> Result<Loaded, ReadError> {
    formats::read(input, &Default::default())
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    let marked = format!("\u{feff}{CLEAN}");
    let forms: [Vec<u8>; 12] = [
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', " \n\n\u{feff}").into(),
        CLEAN.replace(' ', "\t").into(),
        CLEAN.replace(' ', "; ").into(),
        format!("# made in 2026\n{}", CLEAN.trim_end()).into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        gzip(&marked),
        CLEAN.split_inclusive('\n').flat_map(gzip).collect(),
        zstd::encode_all(CLEAN.as_bytes(), 0).unwrap(),
        marked.into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        let loaded = read(&form[..]).unwrap();
        assert_eq!(
            (fold(&loaded.profile), loaded.warnings),
            (CLEAN.into(), vec![]),
            "form {index}"
        );
    }
}

#[test]
fn invalid_utf8_keeps_its_weight() {
    assert_eq!(
        fold(&read(&b"a\xffb 2"[..]).unwrap().profile),
        "a\u{fffd}b 2\n"
    );
}

#[test]
fn repeats_add_up_and_fractions_are_kept() {
    assert_eq!(
        fold(&parse("b 0.1\na 1\nb 0.2\na 1e3\nzero 0")),
        "a 1001\nb 0.3\n"
    );
}

#[test]
fn malformed_lines_are_counted_from_the_first() {
    let loaded =
        read(b"a 1\n\nno weight\nb -1\nc NaN\nd inf\n7\na 2"[..].chain(&b"\na;b 1".repeat(3)[..]))
            .unwrap();
    assert_eq!(fold(&loaded.profile), "a 3\na;b 3\n");
    assert_eq!(
        loaded.warnings[0].to_string(),
        "skipped 5 malformed lines, starting at line 3: expected `root;…;leaf weight`, found `no weight`"
    );
}

#[test]
fn two_columns_of_weights_are_before_and_after() {
    let text = "a 1 2\na;worker 7 0 4.5\n";
    let loaded = read(format!("Difference\n{text}").as_bytes()).unwrap();
    assert_eq!(loaded.profile.before_and_after(), Some([0, 1]));
    assert_eq!([0, 1].map(|it| loaded.profile.total(it)), [1.0, 6.5]);
    assert_eq!(fold(&loaded.profile), text);
}

#[test]
fn a_name_that_ends_in_a_number_is_not_a_weight() {
    for (text, warnings) in [
        ("b 3\nworker 1 2\n", vec![]),
        ("worker 1 20\nworker 2 30\n", vec![Warning::TwoColumns]),
        ("job 1;job 2 5\n", vec![Warning::TwoColumns]),
    ] {
        let loaded = read(text.as_bytes()).unwrap();
        assert_eq!(loaded.profile.metrics().len(), 1, "{text}");
        assert_eq!((&*fold(&loaded.profile), loaded.warnings), (text, warnings));
    }
}

#[test]
fn lines_that_start_alike_keep_their_own_frames() {
    let text = "main;ab 1\nmain;a 2\nmain;a;b 3\nmain;a 4\nmain 5\nmain;;é 6\nmain;;è 7\n";
    assert_eq!(
        fold(&parse(text)),
        "main 5\nmain;a 6\nmain;a;b 3\nmain;ab 1\nmain;è 7\nmain;é 6\n"
    );
}

#[test]
fn endless_text_in_no_format_is_refused() {
    let log = "not a profile\n".repeat(100_000);
    let outcome = read(log.as_bytes().chain(io::repeat(b'\n')));
    assert!(matches!(
        outcome,
        Err(ReadError::UnknownFormat { line: 1, .. })
    ));
}

#[test]
fn input_without_stacks_is_an_error() {
    assert!(matches!(read(&b"\n# nothing\n"[..]), Err(ReadError::Empty)));
    assert!(matches!(
        read(&b"\n<html>"[..]),
        Err(ReadError::UnknownFormat { line: 2, .. })
    ));
}

#[test]
fn a_cut_archive_is_an_error() {
    for archive in [gzip(CLEAN), zstd::encode_all(CLEAN.as_bytes(), 0).unwrap()] {
        let error = read(&archive[..archive.len() - 6]).unwrap_err();
        assert!(error.to_string().contains("cut short"), "{error}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(matches!(
        read(io::repeat(b'x')),
        Err(ReadError::LineTooLong { line: 1, .. })
    ));
    let deep = format!("a 1\n{} 1", "f;".repeat(MAX_DEPTH + 1));
    assert!(matches!(
        read(deep.as_bytes()),
        Err(ReadError::TooDeep { line: 2, .. })
    ));
}

#[test]
fn suffixes_become_kinds_and_come_back() {
    let text = "[truncated];main;run (app.py);hot_[j];small_[i];read_[k] 1\n";
    let profile = parse(text);
    let stack = profile.rows().next().unwrap().stack;
    let frames = profile.frames_leaf_first(stack).map(|id| profile.frame(id));
    let frames: Vec<_> = frames
        .map(|it| (profile.name(it.function), it.kind, it.inlined))
        .collect();
    assert_eq!(
        frames,
        [
            ("read", FrameKind::Kernel, false),
            ("small", FrameKind::Native, true),
            ("hot", FrameKind::Jit, false),
            ("run (app.py)", FrameKind::Interpreted, false),
            ("main", FrameKind::Native, false),
            ("[truncated]", FrameKind::Marker, false),
        ]
    );
    assert_eq!(fold(&profile), text);
}

#[test]
fn detail_splits_frames_that_otherwise_merge() {
    let mut profile = Profile::cpu();
    for line in [7, 9] {
        let frame = Frame {
            file: profile.intern_name("fs.c"),
            line,
            offset: Some(line * 2),
            ..Frame::new(profile.intern_name("read;\n"), FrameKind::Kernel)
        };
        let frame = profile.intern_frame(frame);
        let stack = profile.push(StackId::EMPTY, frame);
        profile.add(LabelsId::EMPTY, stack, &[1.0, 5.0]);
    }
    let with = |change: fn(&mut View)| {
        let mut view = View::default();
        change(&mut view);
        fold_with(&profile, &view).replace(r"read:\n", "read")
    };
    assert_eq!(with(|view| view.metric = 1), "read_[k] 10\n");
    assert_eq!(with(|view| view.files = true), "read (fs.c)_[k] 2\n");
    assert_eq!(
        with(|view| view.lines = true),
        "read (fs.c:7)_[k] 1\nread (fs.c:9)_[k] 1\n"
    );
    assert_eq!(
        with(|view| view.offsets = true),
        "read+0x12_[k] 1\nread+0xe_[k] 1\n"
    );
}

#[test]
fn a_sample_without_frames_keeps_its_weight() {
    let mut profile = Profile::cpu();
    profile.add(LabelsId::EMPTY, StackId::EMPTY, &[4.0, 0.0]);
    assert_eq!(fold(&profile), "[unknown] 4\n");
}

#[test]
fn a_stray_line_with_one_number_leaves_two_columns_two() {
    let loaded = read(&b"m;a 30 40\nm;b 40 50\nm;c 4 7\nElapsed seconds 12\n"[..]).unwrap();
    assert_eq!(fold(&loaded.profile), "m;a 30 40\nm;b 40 50\nm;c 4 7\n");
    assert!(matches!(
        *loaded.warnings,
        [Warning::MalformedLines { line: 4, .. }]
    ));
}

#[test]
fn only_a_stack_that_would_be_misread_is_written_with_a_semicolon_at_that_end() {
    for text in [
        ";# x 2\n",
        "#1;# x 2\n",
        "; a;b 2\n",
        "total:; 2\ntotal:;a: 1\n",
        "main;worker 1; 20\n",
        "main;worker 1 20\nmain;worker 2 30\n",
    ] {
        assert_eq!(fold(&parse(text)), text);
    }
}
