//! What is being recorded: knowing when it ends, and ending a command that we started.

use std::ffi::OsString;
use std::fmt;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, anyhow};
use flame_sampler::Target;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};

use super::interrupt::Interrupt;
use super::recording::Recording;
use crate::terminal;

/// A terminal sends Ctrl-C to the command too, which may be shutting down already.
const PATIENCE_AFTER_CTRL_C: Duration = Duration::from_millis(500);
const PATIENCE_AFTER_SIGTERM: Duration = Duration::from_secs(10);

pub struct Subject {
    description: String,
    /// Becomes readable when the process has ended.
    pidfd: Option<OwnedFd>,
    child: Option<Child>,
}

impl Subject {
    pub fn begin(target: &Target, command: &[OsString], recording: &mut Recording) -> Result<Self> {
        let mut child = None;
        let description = match (target, command) {
            (Target::Process(pid), _) => format!("process {pid}"),
            (Target::Cgroup(path), _) => format!("cgroup {}", path.display()),
            (_, [program, arguments @ ..]) => {
                let name = format!("`{}`", program.display());
                let mut command = Command::new(program);
                command.args(arguments);
                let started = recording.launch(command);
                child = Some(started.map_err(|error| {
                    anyhow!("cannot start {name}: {error}; check its path and permissions")
                })?);
                name
            }
            _ => "every process".into(),
        };
        let pid = child.as_ref().map(Child::id).or(recording.process());
        let pidfd = pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        let pidfd = pidfd
            .map(|pid| pidfd_open(pid, PidfdFlags::empty()))
            .transpose();
        Ok(Self {
            pidfd: pidfd.map_err(|_| anyhow!("{description} has ended; record one that runs"))?,
            description,
            child,
        })
    }

    /// Waits until the subject ends, a signal comes or `timeout` passes, and says if it has ended.
    pub fn ends_within(&self, timeout: Duration) -> bool {
        let watched = self
            .pidfd
            .as_ref()
            .map(|pidfd| PollFd::new(pidfd, PollFlags::IN));
        let timeout = Timespec::try_from(timeout).ok();
        poll(&mut Vec::from_iter(watched), timeout.as_ref()).is_ok_and(|ready| ready > 0)
    }

    /// Ends the command if it still runs, and returns the exit status to pass on.
    pub fn end(&mut self, interrupt: &Interrupt) -> Result<ExitCode> {
        let Some(mut child) = self.child.take() else {
            return Ok(ExitCode::SUCCESS);
        };
        let mut expected_signals = Vec::from_iter(interrupt.came().then_some(Signal::INT));
        let mut patience = PATIENCE_AFTER_CTRL_C * u32::from(interrupt.came());
        for (signal, name) in [(Signal::TERM, "SIGTERM"), (Signal::KILL, "SIGKILL")] {
            if self.ends_within(patience) {
                break;
            }
            terminal::note(format_args!("ending {self} with {name}"));
            kill_process(Pid::from_child(&child), signal).map_err(|error| {
                anyhow!(
                    "cannot end {self}: {error}; end process {} yourself",
                    child.id()
                )
            })?;
            expected_signals.push(signal);
            patience = PATIENCE_AFTER_SIGTERM;
        }
        let status = child.wait()?;
        // A shell reports a signal as 128 plus its number, and so do programs that handle one.
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(0);
        let is_our_doing = expected_signals.iter().any(|it| 128 + it.as_raw() == code);
        Ok(ExitCode::from(if is_our_doing { 0 } else { code as u8 }))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}
