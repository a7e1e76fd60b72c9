//! What the installed `perf script` prints, in many layouts.

use crate::lab::{FLAMECTL, Lab, stderr};

const LAYOUTS: &[&str] = &[
    "-F comm,ip,sym,dso",
    "-F comm,tid,ip,sym,dso",
    "-F comm,period,ip,sym,dso",
    "-F comm,time,event,ip,sym,dso",
    "-F comm,cpu,event,ip,sym,dso",
    "-F comm,pid,tid,period,event,ip,sym,symoff,dso",
    "-F +pid,+misc --ns",
    "-F +insn,+insnlen",
    "--header --show-task-events --show-mmap-events",
];

#[test]
fn every_layout_of_a_recording_gives_the_same_stacks() {
    let Some(lab) = Lab::without_compiler(&["perf"]) else {
        return;
    };
    lab.run(&["cp", "/bin/sh", "pool: 3 io 2"]);
    let work = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done";
    let collapse = |layout: &str| {
        let script =
            format!("perf script -i perf.data {layout} | {FLAMECTL} collapse --metric samples");
        let output = lab.command("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(stderr(&output), "", "{layout}");
        String::from_utf8(output.stdout).unwrap()
    };
    for call_chains in [&["-g"][..], &[]] {
        let record = [
            "perf",
            "record",
            "-q",
            "-e",
            "cpu-clock",
            "--sample-cpu",
            "--no-buildid",
            "--output=perf.data",
        ];
        lab.run(&[&record[..], call_chains, &["./pool: 3 io 2", "-c", work]].concat());
        let usual = collapse("");
        assert!(usual.contains("pool:_3_io_2;"), "{usual}");
        let weights = usual.lines().map(|line| line.rsplit(' ').next().unwrap());
        let samples: usize = weights.map(|it| it.parse::<usize>().unwrap()).sum();
        assert_eq!(
            samples,
            lab.run(&["perf", "script", "-iperf.data", "-Ftid"])
                .lines()
                .count()
        );
        for layout in LAYOUTS {
            assert_eq!(collapse(layout), usual, "{layout} {call_chains:?}");
        }
    }
}
