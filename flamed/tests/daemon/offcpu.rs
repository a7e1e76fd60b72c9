//! The history of waits that `--offcpu-budget` times.

use std::process::Command;

use rustix::process::Signal;

use crate::host::{Host, succeed, wait_until};

/// The microseconds under `function`, in a history.
fn under(host: &Host, mode: &str, function: &str) -> f64 {
    let mut collapse = host.flamectl(&["collapse", "1h", "--comm", "napper", "--mode", mode]);
    let folded = String::from_utf8(collapse.output().unwrap().stdout).unwrap();
    let lines = folded.lines().filter(|line| line.contains(function));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

#[test]
fn waits_are_kept_apart_from_cpu_time_and_survive_a_restart() {
    let Some(host) = Host::new(&[]) else { return };
    let napper = host.build("napper.c", "napper");
    let flags = ["--window", "1s", "--offcpu-budget", "2000"];
    let daemon = host.start_daemon(&flags);
    let printed = host.output(&mut Command::new(napper)).stdout;
    let measured = String::from_utf8(printed).unwrap();
    wait_until("the waits are in", || under(&host, "offcpu", ";nap_") > 3e6);
    assert!(host.json(&["status"])["offcpu"]["waits"].as_u64().unwrap() >= 150);
    assert!(daemon.stop(Signal::TERM).success());

    let _daemon = host.start_daemon(&flags);

    for (function, clock) in [";nap_long", ";nap_short"]
        .into_iter()
        .zip(measured.split_whitespace())
    {
        let ratio = under(&host, "offcpu", function) / clock.parse::<f64>().unwrap();
        assert!((0.95..1.05).contains(&ratio), "{function}: {ratio}");
    }
    assert!(under(&host, "cpu", ";nap_") < 20.0);
    let top = succeed(&mut host.flamectl(&["top", "1h", "--mode", "offcpu", "--comm", "napper"]));
    assert!(top.contains("nap_long [waits for a timer]"), "{top}");
    assert!(under(&host, "offcpu", "_[k]") > 3e6);
}

#[test]
#[ignore = "takes over a minute"]
fn waits_age_away_once_they_are_turned_off() {
    let Some(host) = Host::new(&[]) else { return };
    let daemon = host.start_daemon(&["--offcpu-budget=200"]);
    assert!(daemon.stop(Signal::TERM).success());
    let started = std::time::Instant::now();
    let _daemon = host.start_daemon(&["--window=1s", "--retention=1m", "--waits=false"]);
    let waits = host.path("store/offcpu");
    while waits.exists() && started.elapsed().as_secs() < 60 {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert!(started.elapsed().as_secs() >= 60);
    wait_until("the waits are deleted", || !waits.exists());
}
