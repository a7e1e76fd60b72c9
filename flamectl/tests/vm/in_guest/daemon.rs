//! flamed on the whole host.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::guest;
use crate::lab::{FLAMECTL, Lab, Running, wait_until};
use crate::recorder::wait_for_cpu_time;

/// `wrapper` is a command that runs it.
fn start(lab: &Lab, wrapper: &[&str]) -> Running {
    let flamed = Path::new(FLAMECTL).with_file_name("flamed");
    let words = [flamed.to_str().unwrap(), "--data-dir=store", "--hz=97"];
    let mut command = lab.command("env");
    let daemon = Running(command.args(wrapper).args(words).spawn().unwrap());
    wait_until("flamed answers", || {
        let status = lab.command(FLAMECTL).arg("status").output();
        status.unwrap().status.success()
    });
    daemon
}

fn status(lab: &Lab) -> Value {
    serde_json::from_str(&lab.run(&[FLAMECTL, "status", "--json"])).unwrap()
}

/// Parsing can take minutes here, and a query leaves out what waits for that.
fn wait_for_names(lab: &Lab) {
    let ended = Timestamp::now();
    let is_named = (0..300).any(|_| {
        sleep(Duration::from_secs(1));
        (status(lab)["store"]["newest"].as_str()).is_some_and(|it| ended <= it.parse().unwrap())
    });
    assert!(is_named, "the samples were never named");
}

/// The stacks so far, which at first are none.
fn stacks(lab: &Lab, flags: &[&str]) -> String {
    let mut collapse = lab.command(FLAMECTL);
    let output = collapse.args(["collapse", "15m"]).args(flags).output();
    String::from_utf8_lossy(&output.unwrap().stdout).into()
}

/// A look at all threads is costly here, so the daemon takes one only about once a minute.
fn comes_to_be_seen(mut condition: impl FnMut() -> bool) -> bool {
    (0..100).any(|_| {
        sleep(Duration::from_secs(3));
        condition()
    })
}

/// As Podman does for the user 1000.
fn name_rootless_container(lab: &Lab, id: &str, name: &str) {
    let storage = "/home/cook/.local/share/containers/storage/overlay-containers";
    fs::create_dir_all(storage).unwrap();
    let list = json!([{"id": id, "names": [name]}]);
    fs::write(format!("{storage}/containers.json"), list.to_string()).unwrap();
    lab.run(&["chown", "-R", "1000", "/home/cook"]);
    fs::create_dir_all("/etc").unwrap();
    fs::write("/etc/passwd", "cook:x:1000:1000::/home/cook:/bin/sh\n").unwrap();
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn on_any_kernel_cgroups_of_version_1_give_services_with_whole_stacks() {
    let lab = guest::open();
    let (id, tree) = ("ab".repeat(32), lab.path("cgroups"));
    let state = Path::new("/var/lib/docker/containers").join(&id);
    fs::create_dir_all(&state).unwrap();
    fs::write(state.join("config.v2.json"), r#"{"Name": "/db"}"#).unwrap();
    let rootless = "cd".repeat(32);
    name_rootless_container(&lab, &rootless, "cafe");
    fs::create_dir(&tree).unwrap();
    lab.run(&["mount", "-t", "cgroup", "-o", "pids", "none", "cgroups"]);
    let script = "mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/pids && \
                  mount --bind cgroups /sys/fs/cgroup/pids && exec \"$@\"";
    let _daemon = start(&lab, &["unshare", "-m", "sh", "-c", script, "sh"]);
    let busy = [
        "system.slice/cart.service",
        &format!("docker/{id}"),
        &format!("user.slice/user@1000.service/user.slice/libpod-{rootless}.scope"),
    ]
    .map(|cgroup| {
        fs::create_dir_all(tree.join(cgroup)).unwrap();
        let script = format!("echo 0 >cgroups/{cgroup}/cgroup.procs; exec split 600");
        Running(lab.command("sh").args(["-c", &script]).spawn().unwrap())
    });
    // A guest that is kept off its CPU misses ticks.
    (0..3).for_each(|_| wait_for_cpu_time(&[&busy[0].pid(), &busy[1].pid(), &busy[2].pid()]));
    drop(busy);
    wait_for_names(&lab);
    lab.run(&["umount", "cgroups"]);

    for (filter, service) in [
        ("-ucart", "cart.service;"),
        ("--container=db", "db;"),
        ("--container=cafe", "cafe;"),
    ] {
        let query = [
            FLAMECTL,
            "collapse",
            "15m",
            "--group-by=service",
            "--comm=split",
            filter,
        ];
        let stacks = lab.run(&query);
        let samples = |is_wanted: &dyn Fn(&str) -> bool| {
            let lines = stacks.lines().filter_map(|it| it.rsplit_once(' '));
            let counts = lines
                .filter(|it| is_wanted(it.0))
                .map(|it| it.1.parse::<f64>().unwrap());
            counts.sum::<f64>()
        };
        let is_at_work = |it: &str| it.contains(";seventy") || it.contains(";twenty");
        let is_whole =
            |it: &str| it.starts_with(&format!("{service}_start;")) && it.contains(";main;");
        let (all, whole) = (
            samples(&is_at_work),
            samples(&|it| is_at_work(it) && is_whole(it)),
        );
        assert!(all >= 100.0 && whole >= 0.99 * all, "{stacks}");
    }
    let is_old = lab.run(&["uname", "-r"]).starts_with("5.10.");
    assert_eq!(
        status(&lab)["sampler"],
        if is_old { "perf" } else { "ebpf" }
    );
    for command in ["status", "doctor"] {
        let report = lab.run(&[FLAMECTL, command]);
        assert_eq!(
            report.contains("waits, memory, the functions of"),
            is_old,
            "{report}"
        );
    }
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn top_shows_cpu_time_a_limit_on_it_and_a_kill_for_memory() {
    let lab = guest::open();
    let _daemon = start(&lab, &[]);
    let busy = lab.start(&["split", "600"]);
    wait_for_cpu_time(&[&busy.pid()]);
    fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+cpu +memory").unwrap();
    let limited = Path::new("/sys/fs/cgroup/limited");
    fs::create_dir(limited).unwrap();
    let set = |file, value: &str| fs::write(limited.join(file), value).unwrap();
    set("cpu.max", "5000 100000");
    set("cgroup.procs", &busy.pid());
    let waits = || stacks(&lab, &["--mode=offcpu", "--comm=split"]);
    let is_limited =
        |it: &str| it.contains(";main;") && it.contains(";[waits at its cgroup's CPU limit] ");
    let is_seen = comes_to_be_seen(|| waits().lines().any(is_limited));
    assert!(is_seen, "{}", waits());
    drop(busy);
    lab.run(&["faults", "slowly"]);
    set("cpu.max", "max");
    set("memory.max", "64M");
    let script = "echo 0 >/sys/fs/cgroup/limited/cgroup.procs; exec tail /dev/zero";
    assert!(
        !lab.command("sh")
            .args(["-c", script])
            .status()
            .unwrap()
            .success()
    );

    wait_for_names(&lab);

    let mut top = lab.command(FLAMECTL);
    let output = top.args(["top", "15m", "--comm=split"]).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    let table = String::from_utf8(output.stdout).unwrap();
    let position = |function| table.find(function).unwrap_or_else(|| panic!("{table}"));
    assert!(position("seventy") < position("twenty"), "{table}");

    let touched = ["--mode=memory", "--metric=touched", "--comm=faults"];
    let touched = lab.run(&[&[FLAMECTL, "collapse", "15m"], &touched[..]].concat());
    assert!(touched.contains(";main;many"), "{touched}");
    let mut memory = lab.command(FLAMECTL);
    let memory = memory.args([
        "top",
        "15m",
        "--mode=memory",
        "--metric=touched",
        "--comm=tail",
    ]);
    let memory = memory.output().unwrap();
    let notes = String::from_utf8_lossy(&memory.stderr);
    assert!(
        memory.status.success() && notes.contains("lack of memory: 1 of busybox,"),
        "{memory:?}"
    );
}

#[test]
#[ignore = "runs in QEMU: cargo xtask vm"]
fn the_survey_gets_the_unwinders_once_a_runtime_needs_them() {
    let lab = guest::open();
    let flamed = Path::new(FLAMECTL).with_file_name("flamed");
    let _daemon = lab.start(&[flamed.to_str().unwrap(), "--data-dir=store", "--window=1s"]);
    let script = "sub grow { my $n = shift; my $text = 'x' x $n; undef $text } \
                  sub rest { sleep 1 } while (1) { grow(40 << 20); rest() }";
    let _perl = lab.start(&["/usr/bin/perl", "-e", script]);

    assert!(comes_to_be_seen(|| {
        stacks(&lab, &["--mode=offcpu"]).contains(";main::rest")
            && stacks(&lab, &["--mode=memory", "--metric=touched"]).contains(";main::grow")
    }));
}
