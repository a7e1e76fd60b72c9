//! What flamectl says of a store of format 1, whose large roll-ups were shortened.

use std::{fs, process::Command};

use rustix::process::Signal;
use serde_json::Value;

use crate::host::{Host, succeed, wait_until};

/// Each has 7,200 samples, of which 1,500 go through `alpha`. Only the second still has windows.
const SHORTENED: &str = "@0..@60";
const REDONE: &str = "@7200..@7260";

fn function<'a>(top: &'a Value, name: &str) -> &'a Value {
    let mut functions = top["functions"].as_array().unwrap().iter();
    functions.find(|it| it["function"] == name).unwrap()
}

#[test]
fn old_rollups_give_bounds_or_a_refusal_and_those_made_anew_give_estimates() {
    let Some(host) = Host::new(&[]) else { return };
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../flame-store/tests/store-v1-shortened"
    );
    succeed(
        Command::new("cp")
            .args(["-R", fixture])
            .arg(host.path("store")),
    );
    let daemon = host.start_daemon(&["--retention=200y"]);

    let top = host.json(&["top", SHORTENED]);
    assert_eq!(
        (&top["total"], &top["thinned"]),
        (&7200.0.into(), &false.into())
    );
    let steady = function(&top, "steady");
    assert_eq!(
        [&steady["self"], &steady["total"], &steady["total_at_most"]],
        [2700.0, 2700.0, 7200.0]
    );
    assert_eq!(function(&top, "main")["total_at_most"], Value::Null);
    assert_eq!(
        host.json(&["top", SHORTENED, "--focus=main"])["total"],
        7200.0
    );
    let saved = host.path("saved.folded");
    let saved = saved.to_str().unwrap();
    succeed(&mut host.flamectl(&["collapse", SHORTENED, "-o", saved]));
    for flags in [
        &["top", SHORTENED, "--focus=alpha"][..],
        &["top", SHORTENED, "--ignore=alpha"],
        &["top", SHORTENED, "--pid=100"],
        &["flamegraph", SHORTENED, "--base=alpha"],
        &["flamegraph", SHORTENED, "--sandwich=alpha"],
        &["top", saved, "--focus=alpha"],
        &["top", SHORTENED, "--group-by=pid"],
        &[
            "diff",
            SHORTENED,
            REDONE,
            "--focus=alpha",
            "--fail-over=50%",
        ],
    ] {
        let output = host.flamectl(flags).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), &*output.stdout),
            (Some(1), &[][..]),
            "{error}"
        );
        assert!(error.contains("an older flamed"), "{error}");
    }

    let overview = host.path("store/rollups/7200/overview");
    wait_until("the roll-up is made anew", || !overview.exists());
    daemon.stop(Signal::TERM);
    fs::remove_dir_all(host.path("store/windows/7200")).unwrap();
    let _daemon = host.start_daemon(&["--retention=200y"]);
    let alpha = host.json(&["top", REDONE, "--focus=alpha"]);
    let samples = alpha["total"].as_f64().unwrap();
    assert!(
        alpha["thinned"] == true && (samples - 1500.0).abs() < 150.0,
        "{samples}"
    );
    let rest = host.json(&["top", REDONE, "--ignore=alpha"]);
    assert_eq!(rest["total"], 7200.0 - samples);
    assert!(succeed(&mut host.flamectl(&["flamegraph", REDONE])).contains("Thinned history"));
    let by_pid = host.flamectl(&["top", REDONE, "--group-by=pid"]).output();
    let notes = String::from_utf8(by_pid.unwrap().stderr).unwrap();
    assert!(notes.contains("thinned: weights are estimates"), "{notes}");
    let diff = host.json(&["diff", SHORTENED, REDONE]);
    assert_eq!(
        [&diff["before"]["thinned"], &diff["after"]["thinned"]],
        [false, true]
    );
    assert!(
        (diff["changes"].as_array().unwrap().iter())
            .all(|it| it["delta"].as_f64().unwrap().abs() < 1e-9)
    );
    assert_eq!(diff["stacks"], Value::Array(Vec::new()));
}
