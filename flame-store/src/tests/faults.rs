//! A kill or a full disk at each change to a file in turn, which random kills seldom hit.

use std::{env, process::Command, thread};

use super::*;

/// The samples in none of the [`windows`], in the first, in the first two, and so on.
const TOTALS: [f64; 6] = [0.0, 2000.0, 2001.0, 4001.0, 4003.0, 4006.0];

/// Two shards. sled keeps a large value in a file of its own, and a small one in its log.
fn windows() -> Vec<Window> {
    let large = |round, start| Window {
        span: seconds(start, start + 10),
        ..noisy(round, 2000)
    };
    vec![
        large(0, 0),
        simple(10, 1),
        large(1, 20),
        simple(2 * HOUR, 2),
        simple(2 * HOUR + 10, 3),
    ]
}

/// Restarts after every second window, and stops at the first error.
fn write(path: &Path, windows: &[Window], stored: impl Fn()) -> anyhow::Result<()> {
    for run in windows.chunks(2) {
        let mut store = Store::open(path, LIMITS)?;
        for next in run {
            if let Err(error) = store.append(next) {
                let idle = window(next.span.start / SECOND, &[]);
                store.append(&idle).expect("there is room again");
                count_stored(&store, "without a restart");
                return Err(error.into());
            }
            stored();
            for job in store.rollup_jobs() {
                store.add_rollup(job.run()?);
            }
        }
    }
    Ok(())
}

/// How many of the [`windows`] the store holds. It must hold no other samples.
fn count_stored(store: &Store, context: &str) -> usize {
    let [from_windows, from_rollups] = [true, false].map(|whole| {
        let answer = everything(store, whole);
        assert!(!answer.is_incomplete, "{context}: {:?}", answer.warnings);
        answer.profile.total(0)
    });
    assert_eq!(from_windows, from_rollups, "{context}");
    assert_eq!(store.damaged_shards(), 0, "{context}");
    let count = TOTALS.iter().position(|&total| total == from_windows);
    count.unwrap_or_else(|| panic!("{context}: {from_windows} samples"))
}

fn survive(fault: &str) {
    let windows = windows();
    if let Some(path) = env::var_os(WRITER) {
        // An error is the right answer to a full disk.
        let _ = write(path.as_ref(), &windows, || println!("\nstored"));
        return;
    }
    let tools = tempdir().unwrap();
    let library = tools.path().join("faults.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/faults.c");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wall", "-Werror", source, "-o"]);
    assert!(cc.arg(&library).status().unwrap().success());

    for change in 1.. {
        let dir = tempdir().unwrap();
        let output = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(WRITER, dir.path())
            .env("LD_PRELOAD", &library)
            .envs([("FAULT", fault), ("FAULT_AT", &change.to_string())])
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        let times_said = |word| said.lines().filter(|&line| line == word).count();
        let acknowledged = times_said("stored");
        if times_said("fault") == 0 {
            assert_eq!(acknowledged, windows.len());
            assert!(change > 50, "only {change} changes were seen");
            return;
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let context = format!("change {change}, after {acknowledged} windows {errors}");
        assert_eq!(output.status.success(), fault != "kill", "{context}");
        let held = count_stored(&open(&dir), &context);
        assert!(
            (acknowledged..=acknowledged + 1).contains(&held),
            "{context}: {held}"
        );
        write(dir.path(), &windows[held..], || ()).expect(&context);
        assert_eq!(count_stored(&open(&dir), &context), windows.len());
    }
}

#[test]
fn a_kill_at_any_change_loses_no_stored_window_and_writing_goes_on() {
    survive("kill");
}

#[test]
fn a_full_disk_at_any_change_loses_no_stored_window_and_writing_goes_on() {
    survive("full");
}
