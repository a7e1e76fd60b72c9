//! Go, which has no `.eh_frame`, and no symbols once stripped.

use crate::lab::{FLAMECTL, Lab, source, stderr};
use crate::recording::Recording;

pub const DEBIAN_GO: &str = "/usr/bin/go";
const CURRENT_GO: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../runtimes/go/bin/go");
const STRIPPED: &str = "-ldflags=-s -w";

/// Returns what the compiler says.
pub fn build(lab: &Lab, go: &str, files: &[&str], flags: &[&str]) -> String {
    let cache = format!("GOCACHE={}/go-cache", env!("CARGO_TARGET_TMPDIR"));
    let files = Vec::from_iter(files.iter().map(|file| source(&format!("go/{file}"))));
    let settings = [
        "env",
        "-u",
        "GOROOT",
        &cache,
        "CGO_ENABLED=1",
        "CC=cc",
        "CXX=c++",
    ];
    let mut words = [&settings[..], &[go, "build", "-o", "program"], flags].concat();
    words.extend(files.iter().map(String::as_str));
    let output = lab.command(words[0]).args(&words[1..]).output().unwrap();
    assert!(output.status.success(), "{words:?}: {}", stderr(&output));
    stderr(&output)
}

fn record(lab: &Lab, flags: &[&str], work: &str) -> Recording {
    let recording = lab.record(&[flags, &["--", "./program", work]].concat());
    recording.assert_whole(99.0);
    recording
}

fn check_names(go: &str, flags: &[&str]) {
    let Some(lab) = Lab::open(&[go]) else { return };
    build(&lab, go, &["main.go"], flags);

    let chain = "runtime.goexit;runtime.main;main.main;main.compute;main.leaf";
    record(&lab, &["--no-inline"], "compute").assert_whole_with(90.0, chain);
    let lines = "main.compute (main.go:28);main.leaf (main.go:25)";
    record(&lab, &["--lines"], "compute").assert_share(90.0, "with lines", |stack| {
        stack.contains(&format!("{lines};main.mix (main.go:1"))
    });
}

/// The compiler finds the hot calls, among them the one to a function that it had inlined.
fn check_pgo(go: &str) {
    let Some(lab) = Lab::open(&[go]) else { return };
    build(&lab, go, &["main.go"], &[STRIPPED]);
    lab.run(&[
        FLAMECTL,
        "record",
        "-o",
        "cpu.pb.gz",
        "--",
        "./program",
        "compute",
    ]);

    let edges = lab.run(&[
        "env",
        "-u",
        "GOROOT",
        go,
        "tool",
        "preprofile",
        "-i",
        "cpu.pb.gz",
    ]);
    // Each with the line of the call, counted from the start of the caller.
    assert!(edges.contains("main.leaf\nmain.mix\n0 "), "{edges}");
    let printed = lab.run(&[FLAMECTL, "source", "main.main", "cpu.pb.gz", "--json"]);
    assert!(printed.contains(r#""start_line": 54"#), "{printed}");

    let flags = ["-pgo=cpu.pb.gz", "-gcflags=-d=pgodebug=1"];
    let decisions = build(&lab, go, &["main.go"], &flags);
    assert!(
        decisions.contains("hot-node enabled increased budget=2000 for func=main.mix"),
        "{decisions}"
    );
}

fn check_system_stack(go: &str) {
    let Some(lab) = Lab::open(&[go]) else { return };
    build(&lab, go, &["main.go"], &[STRIPPED]);

    let recording = record(&lab, &[], "runtime");

    let roots = ["goexit", "mstart", "mcall", "morestack", "rt0_go", "clone"];
    recording.assert_share(97.0, "at a known root", |stack| {
        let root = stack.split(';').nth(2).unwrap();
        roots.contains(&root.trim_start_matches("runtime.")) || root.ends_with("_[k]")
    });
    let count_under = |root: &str, frame: &str| {
        let root = format!(";program;runtime.{root};");
        recording.count(|stack| stack.starts_with(&root) && stack.contains(frame))
    };
    assert!(count_under("goexit", ";runtime.systemstack;") > 0);
    assert!(count_under("goexit", ";runtime.sigtramp") > 0);
    assert!(count_under("goexit", ";__vdso_clock_gettime;") > 0);
    assert!(count_under("morestack", ";runtime.newstack;") > 0);
}

fn check_cgo(go: &str, flags: &[&str]) {
    let Some(lab) = Lab::open(&[go, "ld.lld"]) else {
        return;
    };
    build(&lab, go, &["main.go", "cgo.go"], flags);

    let recording = record(&lab, &["--no-inline"], "cgo");

    recording.assert_share(80.0, "from Go into C", |stack| {
        stack.starts_with(";program;runtime.goexit;runtime.main;main.main;main.callC;")
            && stack.contains(";runtime.asmcgocall;")
    });
    assert!(recording.percent_with("main.backInGo;main.leaf") > 5.0);
}

#[test]
fn stripped_go_is_whole_and_named() {
    check_names(DEBIAN_GO, &[STRIPPED]);
}

#[test]
fn go_with_symbols_has_the_same_names() {
    check_names(DEBIAN_GO, &[]);
}

#[test]
fn samples_on_the_system_stack_are_whole() {
    check_system_stack(DEBIAN_GO);
}

#[test]
fn cgo_is_walked_into_c_and_back() {
    check_cgo(DEBIAN_GO, &[STRIPPED]);
}

#[test]
fn the_table_is_found_where_lld_has_merged_it_into_another_section() {
    let linker = "-ldflags=-s -w -extldflags=-fuse-ld=lld";
    check_cgo(DEBIAN_GO, &["-buildmode=pie", linker]);
}

#[test]
#[ignore = "needs the current Go; run `cargo xtask test --full`"]
fn the_current_go_is_whole_and_named() {
    check_names(CURRENT_GO, &[STRIPPED]);
    check_system_stack(CURRENT_GO);
    check_cgo(CURRENT_GO, &[STRIPPED]);
}

#[test]
#[ignore = "needs the current Go; run `cargo xtask test --full`"]
fn a_recording_guides_the_current_gos_compiler() {
    check_pgo(CURRENT_GO);
}
