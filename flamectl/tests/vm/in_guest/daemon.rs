//! flamed on the whole host.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;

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

    // Parsing can take minutes here, and a query leaves out what waits for that.
    let ended = Timestamp::now();
    let is_named = (0..300).any(|_| {
        sleep(Duration::from_secs(1));
        let status = lab.run(&[FLAMECTL, "status", "--json"]);
        let status: serde_json::Value = serde_json::from_str(&status).unwrap();
        (status["store"]["newest"].as_str()).is_some_and(|it| ended <= it.parse().unwrap())
    });
    assert!(is_named, "the samples were never named");

    let mut top = lab.command(FLAMECTL);
    let output = top.args(["top", "15m", "--comm=split"]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    let table = String::from_utf8(output.stdout).unwrap();
    let position = |function| table.find(function).unwrap_or_else(|| panic!("{table}"));
    assert!(position("seventy") < position("twenty"), "{table}");
}
