//! A file is read as what it is, or refused.

use flame_profile::formats::{self, Format, ReadOptions};

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let result = formats::read(bytes.as_ref(), &ReadOptions::default());
    result.unwrap_err().to_string()
}

#[test]
fn well_known_formats_are_refused_by_name() {
    let cpu = [0_u64, 3, 0, 10_000, 0].map(u64::to_le_bytes).concat();
    #[rustfmt::skip]
    let files: [(&[u8], &str, &str); 18] = [
        (b"goroutine profile: total 6\n5 @ 0x43 0x40\n", "goroutine", "pprof -proto"),
        (b"$ curl\ngoroutine 1 [running]:\nmain.main()\n", "goroutines", "debug=2"),
        (b"heap profile: 1: 64 [1: 64] @ heap/1048576\n", "heap profile", "pprof -proto"),
        (b"--- mutex:\ncycles/second=2000\n", "pprof's text", "pprof -proto"),
        (&cpu, "gperftools", "pprof -proto"),
        (b"heap_v2/524288\n  t*: 1: 64 [0: 0]\n", "jemalloc", "jeprof"),
        (b"Type: cpu\n-----------+---------\n  10ms   main.f\n", "pprof -traces", "-proto"),
        (b"events: Ir\nfl=a.c\nfn=main\n16 20\n17 40\n18 2\n", "callgrind", "flamectl record"),
        (b"v 10400 3\nx 4 shop\nm 1 2\n", "heaptrack", "heaptrack_print"),
        (br#"{"mode":"cpu","samples":4,"gc_samples":0,"frames":{}}"#, "stackprof", "--stackcollapse"),
        (b"\x04\x08{\x0c:\x0cversion:\x0fgc_samples", "stackprof", "--stackcollapse"),
        (b"\xfb)\x03\xfa\x04w.py", "cProfile", "flamectl record"),
        (b"4 function calls\n\n   ncalls  tottime  percall  cumtime\n", "cProfile", "flamectl record"),
        (b"SIMPLEPERF\x01\0", "simpleperf", "pprof_proto_generator"),
        (b"Nettrace\x14\0\0\0", ".nettrace", "dotnet-trace convert"),
        (br#"{"recording": {"events": [{"type": "jdk.ExecutionSample""#, "Flight Recorder", ".jfr"),
        (b"<?xml version=\"1.0\"?>\n<svg width=\"1\">", "already drawn", "drawn from"),
        (b"PK\x03\x04\x14\0a.trace/form.template", "Instruments", "xctrace export"),
    ];
    for (bytes, name, advice) in files {
        let refusal = refusal(bytes);
        assert!(
            refusal.contains(name) && refusal.contains(advice),
            "{refusal}"
        );
    }
}

#[test]
fn stacks_may_have_the_words_of_other_formats() {
    for text in [
        "Flat profile:;main 3",
        "heap profile: a;b 3",
        "events:;a 1\nfn=a;b 2",
    ] {
        let loaded = formats::read(text.as_bytes(), &ReadOptions::default()).unwrap();
        assert_eq!(loaded.format.name(), "folded");
    }
}

#[test]
fn text_inside_a_binary_file_is_not_read() {
    let dump = "\n\"main\" #1\n   java.lang.Thread.State: RUNNABLE\n\tat a.B.f(B.java:2)\n";
    assert!(formats::read(dump.as_bytes(), &ReadOptions::default()).is_ok());
    assert!(refusal("core".to_owned() + &"\0\x01".repeat(40) + dump).contains("binary"));
}

#[test]
fn lines_that_merely_end_in_a_number_are_no_stacks() {
    for text in [
        "Process 41\n  in main+0x10\n  in start+0x10\n",
        "r  b  free\n1  0  4096\n2  0  4000\n3  1  17\n",
        "16 20\n17 40\n",
        "{\n  \"ports\": [\n    80\n  ]\n}\n",
        "server:\n  port:\n    80\n",
        "a;b 1\nsee\nthe\nlog\n",
    ] {
        assert!(refusal(text).contains("no known format"), "{text}");
    }
    let mut options = ReadOptions::default();
    options.format = Format::named("folded");
    assert!(formats::read(&b"16 20\n17 40\n"[..], &options).is_ok());
}

#[test]
fn a_file_that_is_mostly_malformed_is_refused_in_any_format() {
    for (stack, junk) in [
        ("main;f 3\n", "junk\n"),
        (
            "shop 7 1.000250: 1 cpu-clock:\n\t1 main (/shop)\n\n",
            "\tjunk\n",
        ),
        ("              a`f+0x1\n                7\n", "junk\n"),
        ("@[\n    f+1\n]: 4\n", "]: 1\n"),
        (
            "\"main\" Id=1 RUNNABLE\n\tat a.B.f(B.java:2)\n",
            "\tat noon\n",
        ),
        ("Function Stack,CPU Time:Self\nmain,1\n", "junk\n"),
    ] {
        let few = stack.to_owned() + junk;
        assert!(formats::read(few.as_bytes(), &ReadOptions::default()).is_ok());
        assert!(
            refusal(stack.to_owned() + &junk.repeat(11)).contains("--from"),
            "{stack}"
        );
    }
}
