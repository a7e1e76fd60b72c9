//! Whether the daemon's time and memory grow faster than its work.

use std::env;
use std::path::Path;

use anyhow::Result;
use flame_testkit::Targets;
use flame_testkit::stress::{Case, Rig};

use super::cost::{DEFAULT_HZ, Memory};
use super::{browser, programs};
use crate::apt;
use crate::process::{self, as_root, target_dir};

/// Ten, and a fifth for noise.
const MAX_RATIO: f64 = 12.0;

#[derive(clap::Args)]
pub struct Args {
    /// [default: all of them]
    #[arg(value_name = "CASE", value_parser = [&Case::ALL.map(Case::name)[..], &[browser::NAME]].concat())]
    cases: Vec<String>,
    /// Measure the release build that is there
    #[arg(long)]
    no_build: bool,
}

struct Cost {
    cpu_seconds: f64,
    peak: Memory,
    /// What `flamectl status` says of the samples.
    quality: String,
}

pub fn run(args: &Args) -> Result<()> {
    if !args.no_build {
        programs::product()?;
    }
    let is_chosen = |name| args.cases.is_empty() || args.cases.iter().any(|it| it == name);
    if is_chosen(browser::NAME) && !process::is_installed(browser::NAME) {
        apt::install(&[browser::NAME])?;
    }
    if !process::is_root() {
        let mut root = as_root("env", "run flamed in a PID namespace of its own")?;
        // One case runs this user's rustc.
        for name in ["PATH", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
            root.args(env::var(name).map(|value| format!("{name}={value}")));
        }
        root.arg(env::current_exe()?);
        return process::run(
            root.args(["bench", "stress", "--no-build"])
                .args(&args.cases),
        );
    }
    let release = target_dir()?.join("release");
    let cases = Vec::from_iter(Case::ALL.into_iter().filter(|case| is_chosen(case.name())));
    let grown = (!cases.is_empty()).then(|| compare_sizes(&release, &cases));
    let browsed = is_chosen(browser::NAME).then(|| browser::measure(&release));
    [grown, browsed].into_iter().flatten().collect()
}

fn compare_sizes(release: &Path, cases: &[Case]) -> Result<()> {
    println!("| Case | Hz | CPU time, s | Ratio | Peak memory, MB | Ratio | At ten times |");
    println!("|---|---|---|---|---|---|---|");
    let mut targets = Targets::default();
    for &case in cases {
        let usual = measure(release, case, case.usual_size(), case.hz())?;
        let tenfold = measure(release, case, 10 * case.usual_size(), case.hz())?;
        let time = tenfold.cpu_seconds / usual.cpu_seconds;
        // The maps would hide growth, as their size hardly changes.
        let of_processes = |it: &Cost| it.peak.daemon + it.peak.helper;
        let memory = of_processes(&tenfold) / of_processes(&usual);
        println!(
            "| {} | {} | {:.3} → {:.3} | {time:.1} | {:.0} → {} | {memory:.1} | {} |",
            case.name(),
            case.hz(),
            usual.cpu_seconds,
            tenfold.cpu_seconds,
            usual.peak.total(),
            tenfold.peak,
            tenfold.quality,
        );
        let what = format!("Growth: {}", case.name());
        targets.at_most(&what, time.max(memory), MAX_RATIO, "×");
        if matches!(case, Case::LargeBinary) {
            let by_default = measure(release, case, 10 * case.usual_size(), DEFAULT_HZ)?;
            for (hz, Cost { peak, .. }) in [(DEFAULT_HZ, by_default), (case.hz(), tenfold)] {
                let what = format!("Peak memory with maps, beside rustc at {hz} Hz");
                targets.at_most(&what, peak.total(), Memory::MAX_BESIDE_LARGE_PROGRAM, " MB");
            }
        }
    }
    targets.pronounce()
}

/// From when a new daemon answers until it has stored the last sample.
fn measure(release: &Path, case: Case, size: u32, hz: u32) -> Result<Cost> {
    let rig = Rig::start(release, &[&format!("--hz={hz}"), "--window=2s"])?;
    case.build(&rig)?;
    let at_start = rig.daemon_seconds()?;
    case.run(&rig, size)?;
    Ok(Cost {
        quality: super::quality::quality(&rig)?,
        cpu_seconds: rig.daemon_seconds()? - at_start,
        peak: Memory::take_peak(rig.daemon_pid()?)?,
    })
}
