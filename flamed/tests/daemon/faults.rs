//! Crashes and a full disk, across shards and their roll-ups.

use std::{fs, process::Command, thread::sleep, time::Duration};

use jiff::Timestamp;
use rustix::process::Signal;

use crate::host::{Host, succeed, wait_until};

/// The end of the newest stored window, in whole seconds.
fn stored_until(host: &Host) -> i64 {
    let newest = host.json(&["status"])["store"]["newest"].clone();
    let newest = newest
        .as_str()
        .map(|time| time.parse::<Timestamp>().unwrap());
    newest.map_or(0, Timestamp::as_second)
}

fn folded(host: &Host, start: i64, end: i64) -> String {
    succeed(&mut host.flamectl(&["collapse", &format!("@{start}..@{end}")]))
}

fn survive(rounds: u32) {
    let Some(host) = Host::new(&[]) else { return };
    let _service = host.start(&mut Command::new(host.build("service.c", "service")));
    // A shard lasts an eighth of the retention, so shards close and are rolled up all along.
    let settings = ["--hz", "199", "--window", "1s", "--retention", "4m"];
    let mut random = fastrand::Rng::with_seed(9);
    let mut daemon = host.start_daemon(&settings);
    for _ in 0..rounds {
        host.wait_for_samples(5);
        let sampled = Timestamp::now().as_second();
        wait_until("a window closes", || stored_until(&host) > sampled);
        let end = stored_until(&host);
        let closed = folded(&host, end - 60, end);
        sleep(Duration::from_millis(random.u64(..1000)));
        let last_end = stored_until(&host);
        daemon.stop(Signal::KILL);

        daemon = host.start_daemon(&settings);
        assert_eq!(folded(&host, end - 60, end), closed);
        assert!(stored_until(&host) >= last_end);
        assert_eq!(host.json(&["status"])["store"]["damaged_shards"], 0);
    }
}

#[test]
fn a_few_kills_lose_no_closed_window() {
    survive(3);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_kills_lose_no_closed_window() {
    survive(100);
}

#[test]
fn closed_shards_are_read_on_a_full_disk_also_after_a_restart() {
    let Some(host) = Host::new(&["mount"]) else {
        return;
    };
    let store = host.path("store");
    fs::create_dir(&store).unwrap();
    succeed(
        host.nsenter()
            .args(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs"])
            .arg(&store),
    );
    let _service = host.start(&mut Command::new(host.build("service.c", "service")));
    let daemon = host.start_daemon(&["--hz", "199", "--window", "1s", "--retention", "80s"]);
    host.wait_for_samples(20);
    let end = Timestamp::now().as_second() + 1;
    let next_shard = (end / 10 + 1) * 10;
    wait_until("their shard is closed", || stored_until(&host) > next_shard);
    let closed = folded(&host, end - 60, end);

    let fill = host
        .nsenter()
        .args(["cp", "/dev/zero"])
        .arg(store.join("filler"))
        .output();
    assert!(!fill.unwrap().status.success());
    assert_eq!(folded(&host, end - 60, end), closed);
    daemon.stop(Signal::KILL);
    let _daemon = host.start_daemon(&[]);
    assert_eq!(folded(&host, end - 60, end), closed);
}
