//! A server, and the requests that arrive at it.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

/// Sends one request, and waits for its answer.
pub type Client = Box<dyn FnMut() -> io::Result<()> + Send>;

/// Ends with its owner.
pub struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        // nginx and PostgreSQL must get the chance to end their workers.
        let pid = rustix::process::Pid::from_child(&self.0);
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
        let _ = self.0.wait();
    }
}

impl Server {
    pub fn start(command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.stderr(Stdio::null()).spawn();
        Ok(Self(
            child.with_context(|| format!("cannot run {command:?}"))?,
        ))
    }

    /// For a program that answers each line of its input with one.
    pub fn by_lines(&mut self, request: &'static str) -> Client {
        let (input, output) = (self.0.stdin.take(), self.0.stdout.take());
        let (mut input, mut output) = (
            input.expect("it is piped"),
            BufReader::new(output.expect("it is piped")),
        );
        Box::new(move || {
            input.write_all(request.as_bytes())?;
            read_line(&mut output)
        })
    }

    fn cpu_seconds(&self) -> Result<f64> {
        let stat = procfs::process::Process::new(self.0.id() as i32)?.stat()?;
        Ok((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
    }
}

fn read_line(answers: &mut impl BufRead) -> io::Result<()> {
    match answers.read_line(&mut String::new())? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}

/// Connects for each request, and reads until the server hangs up.
pub fn by_socket(
    path: &'static str,
    mut request: impl FnMut() -> String + Send + 'static,
) -> Client {
    Box::new(move || {
        let mut socket = UnixStream::connect(path)?;
        socket.write_all(request().as_bytes())?;
        socket.read_to_end(&mut Vec::new()).map(drop)
    })
}

pub fn wait_until(what: &str, mut is_ready: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !is_ready() {
        ensure!(start.elapsed().as_secs() < 60, "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// Until a load is given its rate.
const FIRST_RATE: f64 = 50.0;
const LONGEST_QUEUE: Duration = Duration::from_millis(500);
/// A tenth of a side. A starved service does not grow by what was planted.
const MOST_LOST: Duration = Duration::from_secs(6);
const AIMING: Duration = Duration::from_secs(5);

#[derive(Default)]
struct State {
    /// Of the clients of one server, at most one owns it.
    running: Option<(Client, Option<Server>)>,
    a_second: f64,
    served: u32,
    /// The time whose requests were never sent, since the last check.
    lost: Duration,
    failure: Option<io::Error>,
}

/// Requests come at random moments, however long the last one took.
pub struct Load(Arc<Mutex<State>>);

impl Load {
    pub fn new() -> Self {
        let state = Arc::new(Mutex::new(State {
            a_second: FIRST_RATE,
            ..State::default()
        }));
        let (shared, mut due) = (Arc::downgrade(&state), Instant::now());
        thread::spawn(move || {
            while let Some(state) = shared.upgrade() {
                let mut state = state.lock().expect("no request panics");
                let a_second = state.a_second;
                if let Some((client, _)) = &mut state.running {
                    state.failure = client().err().or(state.failure.take());
                    state.served += 1;
                }
                // What arrived during a restart is lost.
                let lost = due.elapsed().saturating_sub(LONGEST_QUEUE);
                state.lost += lost;
                drop(state);
                let gap = Duration::from_secs_f64(-(1.0 - fastrand::f64()).ln() / a_second);
                due += lost + gap;
                sleep(
                    due.saturating_duration_since(Instant::now())
                        .max(Duration::from_micros(50)),
                );
            }
        });
        Self(state)
    }

    pub fn of_client(client: Client, a_second: f64) -> Self {
        let load = Self::new();
        load.set_rate(a_second);
        load.state().running = Some((client, None));
        load
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().expect("no request panics")
    }

    /// Ends the server, and has `start` make the next.
    pub fn restart(&self, start: impl FnOnce() -> Result<(Client, Server)>) -> Result<()> {
        let mut state = self.state();
        state.running = None;
        let (mut client, server) = start()?;
        wait_until("a server", || client().is_ok())?;
        state.running = Some((client, Some(server)));
        Ok(())
    }

    pub fn set_rate(&self, a_second: f64) {
        self.state().a_second = a_second;
    }

    pub fn scale(&self, factor: f64) {
        self.state().a_second *= factor;
    }

    /// Sets the rate at which the server takes so many cores on this machine.
    pub fn aim_at(&self, cores: f64) -> Result<()> {
        let progress = || {
            let state = self.state();
            let server = state.running.as_ref().and_then(|it| it.1.as_ref());
            let server = server.context("no server runs")?;
            anyhow::Ok((server.cpu_seconds()?, state.served))
        };
        // What a request costs depends on the host's load, which the first aim changes.
        for _ in 0..2 {
            let before = progress()?;
            sleep(AIMING);
            let after = progress()?;
            ensure!(after.0 > before.0, "a server took no CPU time");
            self.set_rate(cores * f64::from(after.1 - before.1) / (after.0 - before.0));
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        let mut state = self.state();
        ensure!(
            std::mem::take(&mut state.lost) < MOST_LOST,
            "a service fell behind its requests; run this on an idle machine with two cores or more"
        );
        (state.failure.take().map_or(Ok(()), Err)).context("a request failed")
    }
}
