//! From a recording of native code to its source.

use serde_json::Value;

use crate::lab::{FLAMECTL, Lab, source};

const BUILD_ID: &str = "50c0de0123456789abcdef0123456789abcdef01";
const USUAL: &str = "INLINE void usual(void) { spin(0.2); }";

fn record(lab: &Lab, output: &[&str]) {
    lab.build("inlined", &["-g", &format!("-Wl,--build-id=0x{BUILD_ID}")]);
    lab.run(&[&[FLAMECTL, "record", "-o"], output, &["--", "./inlined"]].concat());
}

#[test]
fn a_recording_has_the_path_and_the_start_of_an_inlined_function() {
    let Some(lab) = Lab::open(&[]) else { return };
    record(&lab, &["cpu.pb.gz"]);

    let report = lab.run(&[FLAMECTL, "source", "usual", "cpu.pb.gz", "--json"]);
    let function = &serde_json::from_str::<Value>(&report).unwrap()["functions"][0];
    assert_eq!(function["path"], source("inlined.c"));
    assert_eq!(function["start_line"], 7);
    assert!(!report.contains(USUAL), "a file is from elsewhere");
    let stacks = lab.run(&[FLAMECTL, "collapse", "cpu.pb.gz", "--lines"]);
    assert!(stacks.contains(";usual (inlined.c:7)"), "{stacks}");

    record(&lab, &["page.html", "--with-source"]);
    assert!(
        std::fs::read_to_string(lab.path("page.html"))
            .unwrap()
            .contains(USUAL)
    );
}

#[test]
fn debuginfod_gives_the_source_of_a_build() {
    let Some(lab) = Lab::open(&["debuginfod", "debuginfod-find", "unshare", "ip"]) else {
        return;
    };
    record(&lab, &["cpu.pb.gz"]);

    // The server cannot be told to listen on loopback, so it gets a network that has nothing else.
    let script = format!(
        "ip link set lo up; mkdir served; mv inlined served
         debuginfod -p 8002 -d :memory: -c 1 -F served >/dev/null 2>&1 &
         export DEBUGINFOD_URLS=http://127.0.0.1:8002 NO_PROXY='*' no_proxy='*'
         for try in $(seq 600); do
             DEBUGINFOD_CACHE_PATH=probe$try debuginfod-find source {BUILD_ID} {} >&2 && break
             sleep 0.1
         done
         DEBUGINFOD_CACHE_PATH=$PWD/cache {FLAMECTL} source usual cpu.pb.gz",
        source("inlined.c")
    );
    let printed = lab.run(&[
        "unshare",
        "--net",
        "--pid",
        "--fork",
        "--kill-child",
        "sh",
        "-ec",
        &script,
    ]);

    assert!(
        printed.contains("inlined.c, from debuginfod\n"),
        "{printed}"
    );
    assert!(printed.contains(&format!("7  {USUAL}")), "{printed}");
}
