//! `cargo xtask run`: the daemon on a local store, and a first result.

use std::{
    env,
    hint::black_box,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::process;

const FIRST_RESULT_AFTER: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Stop after this long, such as 20s [default: at Ctrl-C]
    #[arg(long = "for", value_name = "DURATION")]
    limit: Option<humantime::Duration>,
    /// Listen here [default: flamed's own default]
    #[arg(long, env = "FLAMED_SOCKET", value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Use the programs in this folder instead of building them
    #[arg(long, value_name = "DIR")]
    programs: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let programs = match &args.programs {
        Some(folder) => std::path::absolute(folder)?,
        None => build()?,
    };
    if !process::is_root() {
        return continue_as_root(args, &programs);
    }
    let mut session = Session::start(args, &programs)?;
    let shown = session.show_first_result();
    let waited = shown.and_then(|()| session.wait_until(args.limit.map(Into::into)));
    waited.and(session.stop())
}

fn build() -> Result<PathBuf> {
    let build = ["build", "--release", "--locked"];
    let programs = ["--package", "flamed", "--package", "flamectl"];
    process::run(process::cargo().args(build).args(programs))?;
    Ok(process::target_dir()?.join("release"))
}

/// One sudo for the whole session: it asks once, and the daemon's parent may signal it.
fn continue_as_root(args: &Args, programs: &Path) -> Result<()> {
    let mut xtask = process::as_root(
        env::current_exe()?,
        "start flamed, which loads eBPF programs",
    )?;
    xtask.args(["run", "--programs"]).arg(programs);
    if let Some(limit) = args.limit {
        xtask.arg(format!("--for={limit}"));
    }
    if let Some(socket) = &args.socket {
        xtask.arg("--socket").arg(socket);
    }
    Err(xtask.exec()).context("cannot start sudo")
}

struct Session {
    daemon: Child,
    started: Instant,
    interrupted: Arc<AtomicBool>,
    flamectl: PathBuf,
    store: PathBuf,
    socket: Option<PathBuf>,
}

impl Session {
    fn start(args: &Args, programs: &Path) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        let store = process::workspace_root().join(".flamed");
        let socket = args.socket.as_ref().map(std::path::absolute).transpose()?;
        let flamed = programs.join("flamed");
        let daemon = Command::new(&flamed)
            .arg("--data-dir")
            .arg(&store)
            .envs(socket.iter().map(|path| ("FLAMED_SOCKET", path)))
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", flamed.display()))?;
        Ok(Self {
            daemon,
            started: Instant::now(),
            interrupted,
            flamectl: programs.join("flamectl"),
            store,
            socket,
        })
    }

    fn show_first_result(&mut self) -> Result<()> {
        while !self.flamectl(&["status"]).output()?.status.success() {
            if !self.goes_on()? {
                return Ok(());
            }
            thread::sleep(POLL);
        }
        let seconds = FIRST_RESULT_AFTER.as_secs();
        eprintln!(
            "xtask: keeping one CPU busy for {seconds}s, so that an idle machine has a profile"
        );
        let busy_since = Instant::now();
        while busy_since.elapsed() < FIRST_RESULT_AFTER {
            if !self.goes_on()? {
                return Ok(());
            }
            keep_one_cpu_busy();
        }
        let typed = self.flamectl_as_typed();
        let range = format!("{seconds}s");
        println!("\n$ {typed} top {range} --limit 10");
        process::run(&mut self.flamectl(&["top", &range, "--limit", "10"]))?;
        println!(
            "\nflamed is sampling; Ctrl-C stops it. In another terminal, try:\n\n  \
             {typed} top 5m\n  \
             {typed} flamegraph 5m > flame.svg\n  \
             {typed} status\n\n\
             After 20 seconds, compare the last ten with those before (or type diff 10:00 11:00):\n\n  \
             {typed} diff 10s\n\n\
             Root and the group flamed see the whole host; other users see their own processes.\n"
        );
        Ok(())
    }

    fn wait_until(&mut self, limit: Option<Duration>) -> Result<()> {
        while self.goes_on()? && limit.is_none_or(|limit| self.started.elapsed() < limit) {
            thread::sleep(POLL);
        }
        Ok(())
    }

    fn goes_on(&mut self) -> Result<bool> {
        if let Some(status) = self.daemon.try_wait()? {
            bail!("flamed ended ({status}); its reason is above");
        }
        Ok(!self.interrupted.load(Ordering::Relaxed))
    }

    fn stop(mut self) -> Result<()> {
        if self.daemon.try_wait()?.is_none() {
            kill_process(Pid::from_child(&self.daemon), Signal::TERM)?;
        }
        let status = self.daemon.wait()?;
        ensure!(status.success(), "flamed ended with {status}");
        eprintln!("xtask: the history stays in {}", self.store.display());
        Ok(())
    }

    fn flamectl(&self, args: &[&str]) -> Command {
        let mut flamectl = Command::new(&self.flamectl);
        let socket = self.socket.iter().map(|path| ("FLAMED_SOCKET", path));
        flamectl.args(args).envs(socket);
        flamectl
    }

    fn flamectl_as_typed(&self) -> String {
        let sudo = env::var_os("SUDO_USER").map(|_| "sudo".to_owned());
        let socket = self.socket.as_deref().map(shell_word);
        let socket = socket.map(|path| format!("FLAMED_SOCKET={path}"));
        let words = [sudo, socket, Some(shell_word(&self.flamectl))];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// No calls in the loop, so that this name tops the first result in a debug build too.
#[inline(never)]
fn keep_one_cpu_busy() {
    let (mut round, mut sum) = (0_u64, 0_u64);
    while round < black_box(1) << 12 {
        let mut step = 0;
        while step < 1 << 10 {
            sum ^= (sum >> 3) + step;
            step += 1;
        }
        round += 1;
    }
    black_box(sum);
}

fn shell_word(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}
