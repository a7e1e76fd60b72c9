//! flamed on the whole host.

use std::path::Path;

use crate::guest;
use crate::lab::{FLAMECTL, wait_until};
use crate::recorder::wait_for_cpu_time;

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn top_shows_what_the_daemon_sampled() {
    let lab = guest::open();
    let flamed = Path::new(FLAMECTL).with_file_name("flamed");
    let flamed = flamed.to_str().unwrap();
    let _daemon = lab.start(&[flamed, "--data-dir=store", "--hz=97"]);
    wait_until("flamed answers", || {
        let status = lab.command(FLAMECTL).arg("status").output();
        status.unwrap().status.success()
    });
    let busy = lab.start(&["split", "600"]);
    wait_for_cpu_time(&[&busy.pid()]);
    drop(busy);

    // Parsing takes seconds here, and a query leaves out what waits for that.
    let taken_by_now = 97;
    wait_until("the first samples are named", || {
        let status = lab.command(FLAMECTL).args(["status", "--json"]).output();
        let status: serde_json::Value = serde_json::from_slice(&status.unwrap().stdout).unwrap();
        status["samples"].as_u64().unwrap() >= taken_by_now
    });

    let mut top = lab.command(FLAMECTL);
    let output = top.args(["top", "5m", "--comm=split"]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    let table = String::from_utf8(output.stdout).unwrap();
    let position = |function| table.find(function).unwrap_or_else(|| panic!("{table}"));
    assert!(position("seventy") < position("twenty"), "{table}");
}
