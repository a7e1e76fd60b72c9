use std::io::{self, Read};

use flame_profile::formats::{Format, MAX_DEPTH};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FORMATS: [&str; 13] = [
    "bcc",
    "bpftrace",
    "dtrace",
    "gdb",
    "ghcprof",
    "instruments",
    "jfr-print",
    "jstack",
    "perf-report",
    "sample",
    "vsprof",
    "vtune",
    "xctrace",
];

fn files_of(format: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(fixtures().join(format)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn reports() -> Vec<String> {
    let paths = FORMATS.into_iter().flat_map(files_of);
    paths.map(|it| fs::read_to_string(it).unwrap()).collect()
}

fn read(input: impl Read) -> Loaded {
    formats::read(input, &ReadOptions::default()).unwrap()
}

#[test]
fn every_fixture_is_detected_as_the_format_of_its_folder() {
    // `cargo xtask fuzz` takes these folders as its list of targets.
    assert_eq!(fs::read_dir(fixtures()).unwrap().count(), Format::ALL.len());
    let is_built = |format: &&str| cfg!(feature = "perf-data") || *format != "perf-data";
    for format in Format::ALL.iter().map(Format::name).filter(is_built) {
        for path in files_of(format) {
            let loaded = read(fs::File::open(&path).unwrap());
            assert_eq!(loaded.format.name(), format, "{}", path.display());
        }
    }
}

#[test]
fn folded_stacks_that_look_like_reports_stay_folded() {
    for line in [
        "unix`sys_syscall;genunix`read 12",
        "Total;Function Stack;main 3",
        "Weight;Symbol Name;main 3",
        "Level;Function Name;main 3",
        "@[a];main 3",
        "\"main\";a.B.f(B.java:2) 3",
        "#0 first run (warm)\nmain;f 3",
        "# Overhead of the new parser\nmain;f 3",
        "<a as b>::f;Call graph: 3",
    ] {
        assert_eq!(read(line.as_bytes()).format.name(), "folded", "{line}");
    }
}

#[test]
fn the_ways_in_which_files_are_saved_make_no_difference() {
    for text in reports() {
        let marked = format!("\u{feff}{text}");
        let variants: [Vec<u8>; 7] = [
            text.replace('\n', "\r\n").into(),
            text.trim_end().into(),
            format!("\n\n{text}\n\n").into(),
            format!("$ ./profile.sh shop\nProfiling, press Ctrl-C to end\n{text}").into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.clone().into(),
        ];
        for (index, bytes) in variants.iter().enumerate() {
            let found = folded(&read(&bytes[..]));
            assert_eq!(found, folded(&load(&text)), "variant {index} of {text}");
        }
    }
}

#[test]
fn files_that_were_joined_add_up() {
    for text in reports() {
        let (once, twice) = (load(&text).profile, load(&text.repeat(2)).profile);
        assert_eq!(twice.total(0), 2.0 * once.total(0), "{text}");
    }
}

#[test]
fn a_file_of_another_format_is_refused_or_read_but_never_crashes() {
    for text in reports() {
        for format in FORMATS {
            let mut options = ReadOptions::default();
            options.format = Format::named(format);
            match formats::read(text.as_bytes(), &options) {
                Ok(loaded) => assert!(loaded.profile.total(0).is_finite()),
                Err(error) => assert_says(&error.to_string(), "; "),
            }
        }
    }
}

#[test]
fn a_stack_past_the_limit_is_refused() {
    let text = "  m`f\n".repeat(MAX_DEPTH + 1) + "  1\n";
    let mut options = ReadOptions::default();
    options.format = Format::named("dtrace");
    let error = formats::read(text.as_bytes(), &options).unwrap_err();
    assert_says(&error.to_string(), "line 1000001 has more than the limit");
}

/// A call tree: each node's depth, name and own weight, callers first.
type Tree = Vec<(usize, String, u32)>;

fn trees() -> impl Strategy<Value = Tree> {
    vec((0..6_usize, "[a-cé]x", 1..1000_u32), 1..25).prop_map(|mut nodes| {
        let mut deepest = 0;
        for (depth, ..) in &mut nodes {
            *depth = deepest.min(*depth);
            deepest = *depth + 1;
        }
        nodes
    })
}

/// `tree` as the text of each format that states its weights exactly, and as folded stacks.
fn printed(tree: &Tree) -> ([String; 8], String) {
    let mut texts = [
        "Call graph:\n",
        "Weight\tSelf Weight\tSymbol Names\n",
        "Function Stack,CPU Time:Self\n",
        "Level,Function Name,Exclusive Samples\n",
        "COST CENTRE MODULE no. entries %time %alloc %time %alloc\n",
        "CPU     ID    FUNCTION:NAME\n",
        "Attaching 1 probe...\n",
        "# Overhead  Samples  Symbol\n",
    ]
    .map(String::from);
    let (mut stacks, mut path) = (String::new(), Vec::new());
    for (index, (depth, name, own)) in tree.iter().enumerate() {
        let callees = tree[index + 1..].iter().take_while(|it| it.0 > *depth);
        let total = own + callees.map(|it| it.2).sum::<u32>();
        let pad = " ".repeat(*depth);
        path.truncate(*depth);
        path.push(format!("M.{name}"));
        let stack = path.join(";");
        let listed = |indent: &str| -> String {
            let frames = path.iter().rev();
            frames.map(|it| format!("{indent}{it}+0x1\n")).collect()
        };
        let lines = [
            format!("    {pad}{pad}{total} M.{name}\n"),
            format!("{total} ms\t{own} ms\t{pad}M.{name}\n"),
            format!("{pad}M.{name},0.{own:03}\n"),
            format!("{},M.{name},{own}\n", depth + 1),
            format!("{pad}{name} M 1 1 {}.{} 0.0 0.0 0.0\n", own / 10, own % 10),
            format!("\n{}      {own}\n", listed("              ")),
            format!("@[\n{}]: {own}\n", listed("    ")),
            format!("  1.00%  {own}  [.] M.{name}\n{own} {stack}\n"),
        ];
        texts.iter_mut().zip(lines).for_each(|it| *it.0 += &it.1);
        stacks += &format!("{stack} {own}\n");
    }
    texts[0] += "Binary Images:\n";
    // An entry that shows the chains to start at the root.
    texts[7] += "  99.00%  1  [.] leaf\n1 root;leaf\n";
    (texts, stacks)
}

struct Chunked<'a> {
    rest: &'a [u8],
    sizes: std::iter::Cycle<std::slice::Iter<'a, usize>>,
}

impl Read for Chunked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(*self.sizes.next().unwrap());
        self.rest.read(&mut buffer[..size])
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_stack_keeps_its_weight(tree in trees()) {
        let (texts, stacks) = printed(&tree);
        for text in texts {
            let mut found = folded(&load(&text));
            found.retain(|line| line != "root;leaf 1");
            prop_assert_eq!(found, folded(&load(&stacks)), "{}", text);
        }
    }

    #[test]
    fn any_chunking_reads_alike(report: prop::sample::Index, sizes in vec(1..90_usize, 1..5)) {
        let reports = reports();
        // The start of a file is read whole for detection, so the report must come after it.
        let report = report.get(&reports);
        let text = format!("{report}{}\n{report}", " ".repeat(256 << 10));
        let chunked = read(Chunked { rest: text.as_bytes(), sizes: sizes.iter().cycle() });
        prop_assert_eq!(folded(&chunked), folded(&load(&report.repeat(2))));
    }
}

#[test]
fn stray_lines_inside_a_stack_become_no_frames_and_are_reported() {
    let frames = |leaf| format!("\n              a`{leaf}+0x1\n              a`main+0x2\n");
    let dtrace = format!(
        "dtrace: 15 aggregation drops on CPU 0\n{}               -5\n{}               1x2\n{}                7\n",
        frames("read"),
        frames("write"),
        frames("run"),
    );
    let bpftrace =
        "@[\n    leaf+1\nLost 12 events\nWARNING: odd\n    main+2\n]: 4\n[\n    x+1\n]: 9\n";
    let jstack =
        "\"main\" Id=1 RUNNABLE\n\tat a.B.f(B.java:2)\n10:00 INFO served\n\tat a.B.main(B.java:9)";
    for (text, stack, said) in [
        (&*dtrace, "a`main;a`run 7", ["2 malformed", "15 drops"]),
        (bpftrace, "main;leaf 4", ["2 malformed", "12"]),
        (jstack, "main;a.B.main;a.B.f 1", ["1 malformed", "line 3"]),
        (
            "Total samples: 5000\nmain;a 3\n",
            "main;a 3",
            ["1 malformed", "line 1"],
        ),
    ] {
        let loaded = load(text);
        assert_eq!(folded(&loaded), [stack]);
        said.iter()
            .for_each(|part| assert_says(&warnings(&loaded), part));
    }
}

#[test]
fn a_banner_before_json_changes_nothing() {
    for format in ["speedscope", "cpuprofile", "firefox"] {
        for entry in std::fs::read_dir(fixtures().join(format)).unwrap() {
            let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
            assert_eq!(
                folded(&load(&format!("Profile of today\n\n{text}"))),
                folded(&load(&text))
            );
        }
    }
}
