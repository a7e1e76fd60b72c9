//! A flamed in a PID namespace of its own, which samples only the load that is started for it.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use procfs::process::Process;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::Value;
use tempfile::TempDir;

use super::CpuClock;
use super::cgroup::Cgroup;

const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it ends the daemon and the load.
#[derive(Debug)]
pub struct Rig {
    /// The folder of flamed and flamectl.
    programs: PathBuf,
    /// The namespace ends with this one's standard input, and so with us, however we end.
    unshare: Child,
    nsenter: Option<Child>,
    daemon: Cgroup,
    load: Cgroup,
    folder: TempDir,
}

/// What the daemon and its helper hold together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// The sum of each one's highest resident memory, with the pages of mapped files and BPF maps.
    pub peak_megabytes: f64,
    /// Resident memory that no file or BPF map backs.
    pub heap_megabytes: f64,
    /// Open now.
    pub descriptors: usize,
}

impl Rig {
    /// Starts the flamed in the folder `programs`, and waits until it answers.
    pub fn start(programs: &Path, flags: &[&str]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("flame-stress").tempdir()?;
        let name = folder.path().file_name().unwrap_or_default().display();
        let daemon = Cgroup::create(&format!("{name}-daemon"))?;
        let load = Cgroup::create(&format!("{name}-load"))?;
        let mut unshare = Command::new("unshare")
            .args(["--pid", "--fork", "--mount-proc", "--kill-child"])
            .args(["sh", "-c", "echo; exec cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut ready = unshare.stdout.take().context("unshare has no output")?;
        (ready.read_exact(&mut [0])).context("unshare cannot make a PID namespace")?;
        let mut rig = Self {
            programs: programs.into(),
            unshare,
            nsenter: None,
            daemon,
            load,
            folder,
        };
        let mut flamed = rig.inside(&rig.daemon, programs.join("flamed"));
        flamed.args(["--config=/dev/null", "--data-dir=store", "--cgroup"]);
        flamed.arg(&rig.load.0).args(flags);
        rig.nsenter = Some(flamed.spawn()?);
        wait_until("flamed answers", || {
            if let Some(Some(status)) = rig.nsenter.as_mut().map(Child::try_wait).transpose()? {
                bail!("flamed ended: {status}");
            }
            Ok(rig.status().is_ok())
        })?;
        Ok(rig)
    }

    /// A path in the folder where the daemon and the load run. The store is `store`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A command whose processes the daemon samples.
    pub fn load(&self, program: impl AsRef<OsStr>) -> Command {
        self.inside(&self.load, program)
    }

    /// What flamectl prints.
    pub fn flamectl(&self, args: &[&str]) -> Result<String> {
        let mut flamectl = Command::new(self.programs.join("flamectl"));
        flamectl.env("FLAMED_SOCKET", self.path("flamed.sock"));
        let output = flamectl.args(args).env_remove("FLAMED_TOKEN").output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "flamectl {args:?}: {complaint}");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// `flamectl status --json`.
    pub fn status(&self) -> Result<Value> {
        let text = self.flamectl(&["status", "--json"])?;
        Ok(serde_json::from_str(&text)?)
    }

    /// The status once every sample so far is in a stored window.
    pub fn status_when_stored(&self) -> Result<Value> {
        let (now, mut status) = (Timestamp::now(), Value::Null);
        wait_until("the open window is stored", || {
            status = self.status()?;
            let newest = status["store"]["newest"].as_str().map(str::parse);
            Ok(newest.transpose()? >= Some(now))
        })?;
        Ok(status)
    }

    /// The CPU time of the load so far.
    pub fn load_seconds(&self) -> Result<f64> {
        self.load.cpu_seconds()
    }

    /// Starts to count the time that the load is on a CPU.
    pub fn watch_load(&self) -> Result<CpuClock> {
        CpuClock::start(&self.load.0)
    }

    /// The CPU time of the daemon and its helper so far, without that of the kernel programs.
    pub fn daemon_seconds(&self) -> Result<f64> {
        self.daemon.cpu_seconds()
    }

    /// The part of that which helpers have taken, those that were replaced too.
    pub fn helper_seconds(&self) -> Result<f64> {
        let mut ticks = 0;
        for pid in self.daemon.processes()? {
            let stat = Process::new(pid)?.stat()?;
            ticks += match stat.comm.as_str() {
                "flamed" => (stat.cutime + stat.cstime).unsigned_abs(),
                _ => stat.utime + stat.stime,
            };
        }
        Ok(ticks as f64 / procfs::ticks_per_second() as f64)
    }

    /// Asks the kernel, not the daemon.
    pub fn footprint(&self) -> Result<Footprint> {
        let mut sum = Footprint::default();
        for pid in self.daemon.processes()? {
            let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
            let megabytes = |field: &str| {
                let value = status.lines().find_map(|line| line.strip_prefix(field));
                let value = value.with_context(|| format!("process {pid} has no {field}"))?;
                anyhow::Ok(value.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
            };
            sum.peak_megabytes += megabytes("VmHWM:")?;
            sum.heap_megabytes += megabytes("RssAnon:")?;
            sum.descriptors += fs::read_dir(format!("/proc/{pid}/fd"))?.count();
        }
        Ok(sum)
    }

    /// Keeps the daemon from running during `work`, as a host that is short of CPU or memory may.
    pub fn starve_daemon(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.daemon.freeze(true)?;
        let outcome = work();
        self.daemon.freeze(false).and(outcome)
    }

    /// Lowers the daemon's limit on open files.
    pub fn limit_descriptors(&self, most: u64) -> Result<()> {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        // The helper has become another user, and holds few descriptors.
        let daemon = Pid::from_raw(self.daemon_pid()? as i32);
        prlimit(daemon, Resource::Nofile, limit)?;
        Ok(())
    }

    /// As this process sees it.
    pub fn daemon_pid(&self) -> Result<u32> {
        let processes = self.daemon.processes()?;
        let is_daemon = |pid: &i32| {
            let stat = Process::new(*pid).and_then(|it| it.stat());
            stat.is_ok_and(|it| it.comm == "flamed" && !processes.contains(&it.ppid))
        };
        let pid = processes.iter().copied().find(is_daemon);
        Ok(pid.context("flamed has ended")? as u32)
    }

    fn inside(&self, cgroup: &Cgroup, program: impl AsRef<OsStr>) -> Command {
        let namespaces = format!("/proc/{}/ns", self.unshare.id());
        let join_and_run = r#"echo 0 > "$1/cgroup.procs" && cd "$2" && shift 2 && exec "$@""#;
        let mut nsenter = Command::new("nsenter");
        nsenter.arg(format!("--pid={namespaces}/pid_for_children"));
        nsenter.arg(format!("--mount={namespaces}/mnt"));
        nsenter.args(["sh", "-c", join_and_run, "sh"]);
        nsenter.arg(&cgroup.0).arg(self.folder.path()).arg(program);
        nsenter.env("FLAMED_SOCKET", self.path("flamed.sock"));
        nsenter.env("RUST_LOG", "warn");
        nsenter.env_remove("DEBUGINFOD_URLS");
        nsenter
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        let _ = self.unshare.wait();
        let _ = self.nsenter.as_mut().map(Child::wait);
    }
}

fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !condition()? {
        ensure!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(250));
    }
    Ok(())
}
