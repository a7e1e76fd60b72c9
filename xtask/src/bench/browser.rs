//! What a binary of 300 MB without unwind information costs the daemon, and those who ask it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flame_testkit::Targets;
use flame_testkit::stress::Rig;

use super::cost::Memory;

pub const NAME: &str = "chromium";

const WARM_UP: Duration = Duration::from_secs(60);
const WATCHED: Duration = Duration::from_secs(30);
const BETWEEN_CALLS: Duration = Duration::from_millis(500);
const MAX_HELPER_PERCENT: f64 = 2.0;
const MAX_STATUS_MILLISECONDS: f64 = 100.0;

const PAGE: &str = "<!doctype html><pre id=text></pre><script>
setInterval(() => {
  text.textContent = Array.from({ length: 40 }, Math.random).join('\\n');
}, 16);
</script>";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync";

/// Runs Chromium as `nobody` under a daemon with its defaults.
pub fn measure(release: &Path) -> Result<()> {
    let rig = Rig::start(release, &[])?;
    let home = rig.path("home");
    fs::create_dir(&home)?;
    fs::write(home.join("page.html"), PAGE)?;
    fs::set_permissions(rig.path("."), PermissionsExt::from_mode(0o755))?;
    fs::set_permissions(&home, PermissionsExt::from_mode(0o777))?;
    let mut chromium = rig.load("setpriv");
    chromium.args(["--reuid=65534", "--regid=65534", "--clear-groups", NAME]);
    chromium.args(FLAGS.split(' ')).env("HOME", &home);
    chromium.arg(format!("--user-data-dir={}", home.join("data").display()));
    chromium.arg(home.join("page.html")).stderr(Stdio::null());
    let mut chromium = chromium.spawn()?;

    let mut calls = time_status_calls(&rig, WARM_UP)?;
    let (warmed_up, load_before, since) =
        (rig.helper_seconds()?, rig.load_seconds()?, Instant::now());
    calls.extend(time_status_calls(&rig, WATCHED)?);
    let percent = |seconds: f64| 100.0 * seconds / since.elapsed().as_secs_f64();
    let helper = percent(rig.helper_seconds()? - warmed_up);
    let load = percent(rig.load_seconds()? - load_before);
    calls.sort_unstable();
    let longest = *calls.last().context("status was never asked")?;
    let quality = super::quality::quality(&rig)?;
    let peak = Memory::take_peak(rig.daemon_pid()?)?;
    drop(rig);
    chromium.wait()?;

    println!(
        "\n| Chromium | Helper, first minute | Helper after | `status`, median | Longest | Peak, MB | Samples |\n\
         |---|---|---|---|---|---|---|\n\
         | {load:.0}% of a core | {warmed_up:.2} s | {helper:.2}% of a core | {:.0?} | {longest:.0?} \
         | {peak} | {quality} |",
        calls[calls.len() / 2],
    );
    ensure!(load > 1.0, "Chromium did not keep drawing its page");
    let mut targets = Targets::default();
    targets.at_most("The helper", helper, MAX_HELPER_PERCENT, "% of a core");
    let longest = longest.as_secs_f64() * 1e3;
    targets.at_most("`status`", longest, MAX_STATUS_MILLISECONDS, " ms");
    let most = Memory::MAX_BESIDE_LARGE_PROGRAM;
    targets.at_most("Peak memory with maps", peak.total(), most, " MB");
    targets.pronounce()
}

fn time_status_calls(rig: &Rig, length: Duration) -> Result<Vec<Duration>> {
    let (start, mut calls) = (Instant::now(), Vec::new());
    while start.elapsed() < length {
        let asked = Instant::now();
        rig.status()?;
        calls.push(asked.elapsed());
        sleep(BETWEEN_CALLS);
    }
    Ok(calls)
}
