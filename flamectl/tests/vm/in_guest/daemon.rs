//! flamed on the whole host.

use std::path::Path;

use crate::guest;
use crate::lab::{FLAMECTL, wait_until};

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn top_shows_what_the_daemon_sampled() {
    let lab = guest::open();
    let flamed = Path::new(FLAMECTL).with_file_name("flamed");
    let flamed = flamed.to_str().unwrap();
    let _daemon = lab.start(&[flamed, "--data-dir", "store", "--window", "2s"]);
    let _busy = lab.start(&["split", "600"]);
    let mut stacks = lab.command(FLAMECTL);
    stacks.args(["collapse", "5m", "--comm", "split"]);
    wait_until("the daemon has a hundred samples", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let folded = String::from_utf8(stacks.output().unwrap().stdout).unwrap();
        let samples = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
        folded.lines().map(samples).sum::<u64>() >= 100
    });

    let table = lab.run(&[FLAMECTL, "top", "5m", "--comm", "split"]);

    let position = |function| table.find(function).unwrap_or_else(|| panic!("{table}"));
    assert!(position("seventy") < position("twenty"), "{table}");
    assert!(!table.contains("[truncated]"), "{table}");
}
