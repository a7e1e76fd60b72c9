//! redis-benchmark with and without the daemon, in paired runs.

use std::time::Instant;

use anyhow::Result;

use super::Targets;
use super::daemon::Daemon;
use super::workload::{self, REDIS_SOCKET, Running, Workload};
use crate::process;

const PAIRS: usize = 16;
/// Student's t for 15 degrees of freedom and 95% on both sides.
const T: f64 = 2.131;
const REQUESTS: u32 = 60_000;

pub fn run(targets: &mut Targets) -> Result<()> {
    let _server = Running::start(&mut workload::command(Workload::Redis.command())?)?;
    workload::wait_for_socket(REDIS_SOCKET)?;
    let mut slowdowns = Vec::new();
    for pair in 0..PAIRS {
        // Each goes first in turn, so that a drift cancels out.
        let daemon_first = pair % 2 == 0;
        let (first, second) = (seconds(daemon_first)?, seconds(!daemon_first)?);
        let ratio = if daemon_first {
            first / second
        } else {
            second / first
        };
        slowdowns.push(100.0 * ratio.ln());
    }
    let count = PAIRS as f64;
    let mean = slowdowns.iter().sum::<f64>() / count;
    let variance = slowdowns.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let noise = T * (variance / count).sqrt();
    println!(
        "With the daemon, redis-benchmark takes {mean:+.1}% ± {noise:.1}% over {PAIRS} pairs."
    );
    targets.at_most("Slowdown of redis, against the noise", mean, noise, "%");
    Ok(())
}

fn seconds(with_daemon: bool) -> Result<f64> {
    // Short windows, so that each run meets the storing of one.
    let _daemon = with_daemon
        .then(|| Daemon::start(&["--window=1s"]))
        .transpose()?;
    let send = |requests: u32| {
        let line = format!("redis-benchmark -s {REDIS_SOCKET} -q -t set,get -n {requests}");
        process::run(workload::command(&line)?.stdout(std::process::Stdio::null()))
    };
    // Meanwhile the daemon builds its tables, which it does only once.
    send(REQUESTS / 2)?;
    let start = Instant::now();
    send(REQUESTS)?;
    Ok(start.elapsed().as_secs_f64())
}
