//! Incidents that take no more CPU time: a lock, a slow peer, a leak and a limit on a cgroup.
//!
//! Waits and memory have no higher rate to draw repeats from. So the default daemon is asked for
//! each minute that starts with a window, and those comparisons share most of their samples.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    builds::{self, PRICER, Release},
    load::{Load, Server, by_socket, wait_until},
};

const WINDOW: u64 = 10;
const MINUTE: u64 = 60;
const PHASE: u64 = 2 * MINUTE;
const PHASES: &str = "phases.json";
const LEAST_PERCENT: usize = 80;

/// Each socket with its clients, and the requests a second of each.
const SERVERS: [(&str, usize, f64); 4] = [
    ("bank.sock", 0, 0.0),
    ("checkout.sock", 8, 12.0),
    ("payments.sock", 4, 5.0),
    ("images.sock", 1, 30.0),
];

/// Keys of a verdict, with their values.
type Facts = [(&'static str, &'static str); 2];

/// A title, the service, and what its verdict is to say.
const INCIDENTS: [(&str, &str, Facts); 4] = [
    (
        "A lock",
        "python3 checkout.py",
        [
            ("waiting_for", "lock"),
            ("function", "reserve_stock (checkout.py)"),
        ],
    ),
    (
        "A slow peer",
        "python3 payments.py",
        [
            ("waiting_for", "network"),
            ("function", "ask_bank (payments.py)"),
        ],
    ),
    (
        "A leak beside churn",
        "python3 images.py",
        [("resource", "memory"), ("function", "remember (images.py)")],
    ),
    (
        "A throttled cgroup",
        "pricer",
        [("resource", "waiting"), ("waiting_for", "cpu_limit")],
    ),
];

/// Returns the misses.
pub fn run(flamectl: &dyn Fn() -> Command) -> Result<Vec<String>> {
    if !Path::new(PHASES).exists() {
        println!("The incidents of waits and memory take nine minutes.");
        fs::write(PHASES, serde_json::to_string(&play()?)?)?;
    }
    let [earlier, usual, busier, troubled]: [u64; 4] = serde_json::from_slice(&fs::read(PHASES)?)?;
    let minute = |start: u64| format!("@{start}..@{}", start + MINUTE);
    let screen = builds::output(flamectl().args(["diff".into(), minute(usual), minute(troubled)]))?;
    println!(
        "\n## Waits and memory\n\n{}\n",
        screen.split("\n\n").next().unwrap_or_default()
    );

    let minutes = |phase: u64| {
        (phase..=phase + PHASE - MINUTE)
            .step_by(WINDOW as usize)
            .map(minute)
    };
    let compare = |before: u64, after: u64| {
        let pairs =
            minutes(before).flat_map(|it| minutes(after).map(move |after| [it.clone(), after]));
        let verdicts = pairs.map(|ranges| {
            let report = builds::output(flamectl().args(["diff", "--json"]).args(ranges))?;
            Ok(serde_json::from_value(
                serde_json::from_str::<Value>(&report)?["verdicts"].take(),
            )?)
        });
        verdicts.collect::<Result<Vec<Vec<Value>>>>()
    };
    let is_alarm = |it: &Value| it["kind"] == "regression" && it["resource"] != "cpu";
    let (trials, mut misses) = (compare(usual, troubled)?, Vec::new());
    for (title, service, facts) in INCIDENTS {
        let tells = |it: &Value| {
            is_alarm(it)
                && it["service"] == service
                && facts.iter().all(|(key, value)| it[key] == *value)
        };
        let found = trials.iter().filter(|it| it.iter().any(tells)).count();
        println!("{found:>4} of {} right: {title}", trials.len());
        misses.extend((found * 100 < LEAST_PERCENT * trials.len()).then(|| title.into()));
    }
    for (title, trials) in [
        ("No change", compare(earlier, usual)?),
        ("Twice the traffic", compare(usual, busier)?),
    ] {
        let alarms = trials.iter().filter(|it| it.iter().any(is_alarm)).count();
        println!(
            "{alarms:>4} of {} with a false regression: {title}",
            trials.len()
        );
        let first = trials.iter().flatten().find(|it| is_alarm(it));
        first.inspect(|it| println!("     such as {}", it["text"]));
        misses.extend((alarms > 0).then(|| title.into()));
    }
    Ok(misses)
}

/// Returns when each phase began, in seconds since 1970.
fn play() -> Result<[u64; 4]> {
    let (limit, mut servers, mut loads) = (CpuLimit::create()?, Vec::new(), Vec::new());
    for (socket, clients, a_second) in SERVERS {
        let script = Path::new(socket).with_extension("py");
        fs::write(&script, include_str!("programs/checkout.py"))?;
        servers.push(Server::start(Command::new("/usr/bin/python3").arg(script))?);
        wait_until(socket, || by_socket(socket, || "\n".into())().is_ok())?;
        for _ in 0..clients {
            loads.push(Load::of_client(by_socket(socket, || "\n".into()), a_second));
        }
    }
    let (pricer, program) = (Load::new(), PRICER.build(Release::First)?.0);
    pricer.restart(|| {
        let mut server = Server::start(&mut Command::new(program))?;
        fs::write(limit.0.join("cgroup.procs"), server.0.id().to_string())?;
        Ok((server.by_lines("\n"), server))
    })?;
    pricer.aim_at(0.1)?;
    loads.push(pricer);

    let scale = |factor| loads.iter().for_each(|it| it.scale(factor));
    let (earlier, usual) = (phase(), phase());
    scale(2.0);
    let busier = phase();
    scale(0.5);
    fs::write("trouble", "")?;
    limit.set_percent(5)?;
    let troubled = phase();
    drop(loads);
    Ok([earlier, usual, busier, troubled])
}

fn phase() -> u64 {
    let since_1970 = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let start = since_1970().as_secs().next_multiple_of(WINDOW);
    sleep(Duration::from_secs(start + PHASE).saturating_sub(since_1970()));
    start
}

/// A cgroup of either version, which is removed when dropped.
struct CpuLimit(PathBuf);

impl CpuLimit {
    fn create() -> Result<Self> {
        let mounts = ["/sys/fs/cgroup/cpu", "/sys/fs/cgroup"].map(Path::new);
        let mount = mounts.iter().find(|it| it.join("cgroup.procs").exists());
        let folder = mount
            .context("no cgroups are mounted")?
            .join("flamed-incidents");
        fs::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    /// Of one CPU, in the default period of 100 ms.
    fn set_percent(&self, percent: u32) -> Result<()> {
        let files = ["cpu.cfs_quota_us", "cpu.max"].map(|it| self.0.join(it));
        let file = files.iter().find(|it| it.exists());
        Ok(fs::write(
            file.context("cgroups have no CPU controller here")?,
            (percent * 1000).to_string(),
        )?)
    }
}

impl Drop for CpuLimit {
    fn drop(&mut self) {
        let _ = wait_until("its process to end", || fs::remove_dir(&self.0).is_ok());
    }
}
