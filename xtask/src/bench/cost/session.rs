//! One recording of one workload, from the profiler's start to its output.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitOptions, getpid, pidfd_open, pidfd_send_signal,
    set_child_subreaper, wait,
};

use super::meter::{self, Bpf};
use super::profiler::Profiler;
use super::workload::{self, Running, Workload};
use crate::process;

pub struct Session {
    /// The CPU time of the profiler's processes.
    pub process_seconds: f64,
    pub kernel_seconds: f64,
    /// From the workload's end until the profiler has written its output and ended.
    pub delay_seconds: Option<f64>,
    pub output: String,
}

/// What [`record`] needs. BPF programs are timed until the result is dropped.
pub fn set_up() -> Result<OwnedFd> {
    let tracefs = "mount -t tracefs tracefs /sys/kernel/tracing";
    if !fs::exists("/sys/kernel/tracing/events")? {
        process::run(&mut workload::command(tracefs)?)?;
    }
    // Whatever a profiler does not wait for still counts in our children's time.
    set_child_subreaper(Some(getpid()))?;
    meter::time_programs()
}

/// The workload gets the same CPU time under each profiler, so each takes as many samples.
pub fn record(
    profiler: Profiler,
    workload: Workload,
    length: Duration,
    output: &str,
) -> Result<Session> {
    let steps = profiler.steps(workload, length, output)?;
    let folder = workload::folder()?;
    let (output, log) = (folder.join(output), folder.join("profiler.log"));
    let advice = || format!("`{}` failed; see {}", steps.record, log.display());
    File::create(&output)?;
    let log_file = File::create(&log)?;
    let shell = |script: &str| {
        let mut bash = workload::command("bash -eo pipefail -c")?;
        bash.arg(script).stderr(log_file.try_clone()?);
        anyhow::Ok(bash)
    };

    let mut recorder = Running::start(&mut shell(&format!("exec {}", steps.record))?)?;
    let is_workload =
        |pid: &u32| meter::read(*pid, "comm").is_ok_and(|it| it.trim() == workload.process_name());
    let find = || meter::tree(recorder.pid()).into_iter().find(is_workload);
    let pid = workload::wait_for(workload.process_name(), find).with_context(advice)?;
    let pidfd = pidfd_open(
        Pid::from_raw(pid as i32).context("pid 0")?,
        PidfdFlags::empty(),
    )?;
    let load = workload.start_load()?;
    loop {
        let left = length.as_secs_f64() - meter::tree_seconds(pid);
        if left < 0.0 {
            break;
        }
        ensure!(recorder.0.try_wait()?.is_none(), advice());
        sleep(Duration::from_secs_f64((left / 4.0).max(0.05)));
    }
    drop(load);

    let kernel_seconds = Bpf::of(recorder.pid())?.seconds;
    let not_the_profilers = meter::children_seconds() + meter::tree_seconds(pid);
    if profiler.needs_living_workload() {
        pidfd_send_signal(&pidfd, Signal::STOP)?;
        recorder.0.wait()?;
        // The profiler may have done so.
        let _ = pidfd_send_signal(&pidfd, Signal::KILL);
    } else {
        pidfd_send_signal(&pidfd, Signal::TERM)?;
    }
    poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], None)?;
    let ended = Instant::now();
    // Some pass on the workload's status, so only the output tells whether they have worked.
    recorder.0.wait()?;
    if let Some(draw) = &steps.draw {
        process::run(&mut shell(draw)?).with_context(advice)?;
    }
    let delay_seconds = (!profiler.needs_living_workload()).then(|| ended.elapsed().as_secs_f64());
    while wait(WaitOptions::empty()).is_ok() {}
    workload::remove_perf_map(pid);

    let output = fs::read_to_string(output)?;
    ensure!(!output.is_empty(), advice());
    Ok(Session {
        process_seconds: meter::children_seconds() - not_the_profilers,
        kernel_seconds,
        delay_seconds,
        output,
    })
}
