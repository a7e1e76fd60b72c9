//! The packaged unit and config file. `cargo xtask package --check` runs them under systemd itself.

use std::{fs, os::unix::net::UnixDatagram, process::Command, time::Duration};

use crate::{
    host::{FLAMED, Host, succeed},
    users::{MEMBER, USER},
};

const UNIT: &str = include_str!("../../../packaging/flamed.service");
const CONFIG: &str = include_str!("../../../packaging/flamed.toml");

/// Such as `-all,+bpf,+perfmon`.
fn capabilities_of_the_unit() -> String {
    let lines = (UNIT.lines()).filter_map(|line| line.strip_prefix("CapabilityBoundingSet="));
    let names = lines.flat_map(str::split_whitespace);
    let names = names.map(|name| name.replace("CAP_", ",+").to_lowercase());
    format!("-all{}", String::from_iter(names))
}

#[test]
fn the_units_capabilities_are_enough_for_whole_named_stacks_of_another_user() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let mut capabilities = capabilities_of_the_unit();
    assert!(!capabilities.contains("sys_admin"), "{capabilities}");
    // As the package does on such a host.
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if paranoia.trim().parse::<i32>().unwrap() > 2 {
        capabilities += ",+sys_admin";
    }
    let mut flamed = host.nsenter();
    flamed.args(["setpriv", "--no-new-privs", "--bounding-set", &capabilities]);
    flamed.args([FLAMED, "--hz=199", "--window=1s", "--data-dir"]);
    let _daemon = host.start_until_it_answers(flamed.arg(host.path("store")));

    let spinner = host.spin(USER, "undumpable");
    host.wait_for_stacks(&[";_start;", ";main;undumpable_work;", "vfs_read_[k]"]);
    let record = format!("flamectl record --pid {} -d 1s", spinner.inner_pid());
    let stacks = host.stdout_of(MEMBER, &format!("{record} --format folded -o -"));
    assert!(stacks.contains(";main;undumpable_work"), "{stacks}");
}

#[test]
fn it_answers_once_it_says_that_it_is_ready_and_then_feeds_the_watchdog() {
    let Some(host) = Host::new(&[]) else { return };
    let systemd = UnixDatagram::bind(host.path("notify")).unwrap();
    (systemd.set_read_timeout(Some(Duration::from_secs(60)))).unwrap();
    let next = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    // The shell becomes the daemon, and so knows its pid.
    let mut flamed = host.nsenter();
    flamed.args(["sh", "-c", r#"WATCHDOG_PID=$$ exec "$@""#, "sh", FLAMED]);
    flamed.arg("--data-dir").arg(host.path("store"));
    flamed.env("NOTIFY_SOCKET", host.path("notify"));
    let _daemon = host.start(flamed.env("WATCHDOG_USEC", "1000000"));

    assert_eq!(next(), "READY=1\n");
    succeed(&mut host.flamectl(&["status"]));
    assert_eq!([next(), next()], ["WATCHDOG=1\n"; 2]);
}

#[test]
fn the_config_file_changes_nothing_and_shows_the_true_defaults() {
    let Some(host) = Host::new(&[]) else { return };
    let (_, defaults) = CONFIG.split_once("# These are the defaults.\n").unwrap();
    let defaults = defaults.split_once("\n\n").unwrap().0.replace('#', "");
    let [empty, packaged, spelled_out] = ["", CONFIG, &defaults].map(|text| {
        fs::write(host.path("flamed.toml"), text).unwrap();
        let _daemon = host.start_daemon(&["--config", host.path("flamed.toml").to_str().unwrap()]);
        let status = host.json(&["status"]);
        let keys = [
            "/hz",
            "/window_seconds",
            "/labels",
            "/store/retention_seconds",
            "/store/max_size_bytes",
        ];
        keys.map(|key| status.pointer(key).expect(key).clone())
    });
    assert_eq!([&packaged, &spelled_out], [&empty; 2]);
}

#[test]
fn systemd_finds_no_fault_in_the_unit() {
    let Some(host) = Host::new(&["systemd-analyze"]) else {
        return;
    };
    let unit = host.path("flamed.service");
    fs::write(&unit, UNIT.replace("/usr/bin/flamed", FLAMED)).unwrap();
    let mut verify = Command::new("systemd-analyze");
    let output = (verify.args(["verify", "--man=no"]).arg(unit).output()).unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
}
