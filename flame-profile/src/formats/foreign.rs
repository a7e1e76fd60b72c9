//! Well-known formats that are not read. Some have lines that would pass for those of another.

use super::call_tree::{lines, number};
use super::json::{has_key, starts_object, without_banner};
use super::{Head, ReadError};

/// A format's own first lines are among so many, whatever banner they follow.
const FIRST_LINES: usize = 30;

const TO_PPROF: &str = "convert it with `pprof -proto [PROGRAM] FILE > out.pb.gz`";
const RECORD_PYTHON: &str = "it has no whole stacks, so use `flamectl record -- python3 …`";
const RECORD_NATIVE: &str = "it has no whole stacks, so use `flamectl record -- PROGRAM`";
const FROM_SIMPLEPERF: &str =
    "convert the recording with simpleperf's `pprof_proto_generator.py -i perf.data`";
const FROM_STACKPROF: &str =
    "convert a dump made with `raw: true` with `stackprof --stackcollapse FILE`";
const FROM_V8_LOG: &str = "record with `node --cpu-prof` instead";
const OPEN_IN_FIREFOX: &str = "open it in the Firefox Profiler, and download it from there as JSON";
const UNPACK: &str = "unpack it first, as only gzip and zstd are read";

enum Mark {
    /// The file starts with one of these.
    Magic(&'static [&'static [u8]]),
    /// One of its first lines starts with one of these, and is no stack of several frames.
    Line(&'static [&'static str]),
    /// It is a JSON object that has all these keys.
    Keys(&'static [&'static str]),
    Test(fn(&Head) -> bool),
}

use Mark::{Keys, Line, Magic, Test};

/// How each is told, what it is called, and what to do instead.
#[rustfmt::skip]
const FORMATS: &[(Mark, &str, &str)] = &[
    (Test(is_go_count_profile), "a goroutine or other Go profile in pprof's text form", "fetch it without `debug=1`, or convert it with `go tool pprof -proto FILE > out.pb.gz`"),
    (Test(is_goroutine_dump), "a dump of goroutines", "fetch /debug/pprof/goroutine without `debug=2`"),
    (Line(&["heap profile: "]), "a heap profile of Go or gperftools in pprof's text form", TO_PPROF),
    (Line(&["--- contention", "--- mutex:", "--- threadz ", "--- heapz "]), "a profile in pprof's text form", TO_PPROF),
    (Test(is_gperftools_cpu_profile), "a CPU profile of gperftools", TO_PPROF),
    (Line(&["heap_v2/"]), "a heap profile of jemalloc", "convert it with `jeprof --collapsed PROGRAM FILE`"),
    (Line(&["-----------+-------"]), "the output of `pprof -traces`", "give the profile itself, or the output of `pprof -proto`"),
    (Line(&["Showing nodes accounting for ", "PeriodType: "]), "a text report of pprof", "give the profile itself, or the output of `pprof -proto`"),
    (Line(&["desc: I1 cache:"]), "a cachegrind or callgrind profile", RECORD_NATIVE),
    (Test(is_callgrind), "a callgrind profile", "it has calls but no whole stacks, so use `flamectl record -- PROGRAM`, or open it in KCachegrind"),
    (Line(&["time_unit: "]), "a profile of Valgrind's massif", "use `flamectl record --mode alloc -- PROGRAM`, or read it with `ms_print`"),
    (Keys(&["dhatFileVersion"]), "a DHAT profile", OPEN_IN_FIREFOX),
    (Test(is_heaptrack), "a heaptrack recording", "convert it with `heaptrack_print -F out.folded FILE`"),
    (Magic(&[b"gmon\x01\0\0\0"]), "gprof's gmon.out", RECORD_NATIVE),
    (Line(&["Flat profile:"]), "a report of gprof", RECORD_NATIVE),
    (Keys(&["mode", "gc_samples", "frames"]), "a stackprof profile", FROM_STACKPROF),
    (Test(is_stackprof_dump), "a stackprof dump", FROM_STACKPROF),
    (Test(is_pstats), "a profile of Python's cProfile", RECORD_PYTHON),
    (Line(&["ncalls  tottime  percall"]), "a report of Python's cProfile", RECORD_PYTHON),
    (Keys(&["sample_count", "cpu_time", "start_time"]), "a pyinstrument session", "write it with `pyinstrument -r speedscope`"),
    (Magic(&[b"memray\0"]), "a memray capture", "use `flamectl record --mode alloc -- python3 …`, or draw it with `memray flamegraph`"),
    (Line(&["File Version: 4", "xdebug trace"]), "an Xdebug trace", "set xdebug.trace_format=3, which writes folded stacks"),
    (Line(&["NYTProf "]), "a profile of Devel::NYTProf", "convert it with `nytprofcalls FILE`"),
    (Magic(&[b"SIMPLEPERF"]), "a simpleperf report", FROM_SIMPLEPERF),
    (Test(is_simpleperf_text), "a simpleperf report", FROM_SIMPLEPERF),
    (Magic(&[b"*version\n", b"SLOW\xf3\0", b"SLOW\xf2\0"]), "an Android method trace", OPEN_IN_FIREFOX),
    (Magic(&[b"Nettrace"]), "a .NET .nettrace file", "convert it with `dotnet-trace convert --format Speedscope FILE`"),
    (Magic(&[b"JAVA PROFILE 1.0"]), "a Java HPROF file", "record with Flight Recorder instead: `jcmd PID JFR.start duration=1m filename=out.jfr`"),
    (Test(is_jfr_export), "the JSON or XML of Flight Recorder's `jfr print`", "give the .jfr file itself"),
    (Line(&["--- Execution profile ---"]), "a text report of async-profiler", "record with `-o jfr` or `-o collapsed`"),
    (Line(&["v8-version,"]), "a V8 log from `node --prof`", FROM_V8_LOG),
    (Line(&["Statistical profiling result from "]), "a report of `node --prof-process`", FROM_V8_LOG),
    (Keys(&["code", "ticks"]), "a V8 log from `node --prof-process --preprocess`", FROM_V8_LOG),
    (Keys(&["snapshot", "node_fields"]), "a V8 heap snapshot", "record with `node --heap-prof` instead"),
    (Keys(&["recording", "instrumentTypes"]), "a timeline of Safari", "open it in speedscope, and export it from there"),
    (Keys(&["profileJSON"]), "a profile of the old Gecko Profiler", OPEN_IN_FIREFOX),
    (Test(is_pmcstat), "a call graph of pmcstat", "convert it with FlameGraph's `stackcollapse-pmc.pl`"),
    (Line(&["# tracer: "]), "an ftrace log", "record the event with `perf record -g -e EVENT` instead"),
    (Line(&["Performance counter stats for "]), "the output of `perf stat`", "it has no stacks, so use `perf record -g`"),
    (Test(is_picture), "a flame graph that is already drawn", "give the profile that it was drawn from"),
    (Test(is_zipped_trace), "a zipped Instruments .trace bundle", "unpack it, and convert it with `xctrace export --input NAME.trace --xpath '//table[@schema=\"time-profile\"]'`"),
    (Magic(&[b"PK\x03\x04"]), "a zip archive", UNPACK),
    (Test(|head| head.bytes.get(257..262) == Some(b"ustar") && head.bytes[99] == 0), "a tar archive", UNPACK),
    (Magic(&[b"\xfd7zXZ\0", b"BZh91AY", b"\x04\x22\x4d\x18"]), "compressed with xz, bzip2 or lz4", UNPACK),
    (Magic(&[b"\x7fELF"]), "a program or a core dump", "to profile a program, use `flamectl record -- PROGRAM`"),
];

/// Fails if `head` starts a file of one of these formats.
pub(super) fn refuse(head: &Head) -> Result<(), ReadError> {
    match FORMATS.iter().find(|(mark, ..)| mark.is_in(head)) {
        Some((_, name, advice)) => Err(ReadError::Broken {
            cause: format!("it is {name}, which is not read"),
            advice,
        }),
        None => Ok(()),
    }
}

impl Mark {
    fn is_in(&self, head: &Head) -> bool {
        match self {
            Magic(starts) => starts.iter().any(|start| head.bytes.starts_with(start)),
            Line(starts) => {
                first_lines(head).any(|line| starts.iter().any(|it| line.starts_with(it)))
            }
            Keys(keys) => {
                starts_object(without_banner(head.text))
                    && keys.iter().all(|key| has_key(head.text, key))
                    // A trace's events may have any arguments.
                    && !has_key(head.text, "traceEvents")
            }
            Test(test) => test(head),
        }
    }
}

fn first_lines<'a>(head: &Head<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let lines = lines(head).take(FIRST_LINES).map(str::trim_start);
    lines.filter(|line| !line.contains(';'))
}

/// `goroutine profile: total 6`.
fn is_go_count_profile(head: &Head) -> bool {
    let mut totals = first_lines(head).filter_map(|line| line.split_once(" profile: total "));
    totals.any(|(_, total)| number::is_digits(total))
}

/// `goroutine 1 [running]:`.
fn is_goroutine_dump(head: &Head) -> bool {
    first_lines(head).any(|line| line.starts_with("goroutine ") && line.ends_with("]:"))
}

/// Its header is the words 0, 3 and 0.
fn is_gperftools_cpu_profile(head: &Head) -> bool {
    let words = |size: usize| [0_u64, 3, 0].map(|it| it.to_le_bytes()[..size].to_vec());
    [4, 8]
        .into_iter()
        .any(|size| head.bytes.starts_with(&words(size).concat()))
}

/// The first line is optional, and Xdebug and others leave it out.
fn is_callgrind(head: &Head) -> bool {
    first_lines(head).any(|line| line == "# callgrind format")
        || (first_lines(head).any(|line| line.starts_with("events:"))
            && lines(head).any(|line| line.starts_with("fn=")))
}

/// `v 10400 3`, and then the program.
fn is_heaptrack(head: &Head) -> bool {
    let mut lines = lines(head);
    let mut starts = |marks: &[&str]| {
        (lines.next()).is_some_and(|line| marks.iter().any(|mark| line.starts_with(mark)))
    };
    starts(&["v 1"]) && starts(&["x ", "X "])
}

/// Ruby's Marshal of a hash.
fn is_stackprof_dump(head: &Head) -> bool {
    head.bytes.starts_with(b"\x04\x08{") && head.text.contains("gc_samples")
}

/// Python's marshal of a dictionary whose keys are triples.
fn is_pstats(head: &Head) -> bool {
    matches!(
        head.bytes,
        [0xfb | b'{', b')' | 0xa9, 3, ..] | [b'{', b'(', 3, 0, 0, 0, ..]
    )
}

fn is_simpleperf_text(head: &Head) -> bool {
    let has = |start| first_lines(head).any(|line| line.starts_with(start));
    (has("Cmdline: ") && has("Arch: ") && has("Event: "))
        || (has("meta_info:") && has("event_type: "))
}

fn is_jfr_export(head: &Head) -> bool {
    (Keys(&["recording", "events"]).is_in(head) && !has_key(head.text, "instrumentTypes"))
        || Line(&["<recording xmlns:xsi="]).is_in(head)
}

/// `@ inst_retired.any [35705 samples]`.
fn is_pmcstat(head: &Head) -> bool {
    first_lines(head).any(|line| line.starts_with("@ ") && line.ends_with(" samples]"))
}

fn is_picture(head: &Head) -> bool {
    let has = |text| head.text.contains(text);
    ["<?xml", "<svg", "<!"]
        .iter()
        .any(|it| head.text.trim_start().starts_with(it))
        && (has("<svg") || has("<canvas"))
        && !has("<trace-query-result")
}

fn is_zipped_trace(head: &Head) -> bool {
    head.bytes.starts_with(b"PK\x03\x04") && head.text.contains(".trace/")
}
