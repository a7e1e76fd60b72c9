//! The drain and the kernel's memory against the number of CPUs, in QEMU.

use anyhow::{Context, Result};

use super::Targets;
use super::meter::{Bpf, Mapped, field};
use crate::process::target_dir;
use crate::vm;

pub const MAX_MEGABYTES_PER_CPU: f64 = 0.7;
/// Each has one drain, and one check for CPUs that have come online.
const SECONDS: f64 = 10.0;

/// Prints parts that start with `== `. The first field of `schedstat` is nanoseconds on a CPU.
const SCRIPT: &str = r#"
flamed --data-dir=/tmp/store --socket=/tmp/socket &
until grep -qs flame-collect /proc/$!/task/*/comm; do kill -0 $! || reboot -f; sleep 1; done
sleep 5
thread=$(dirname $(grep -l flame-collect /proc/$!/task/*/comm))
echo "== before $(cat $thread/schedstat)"
sleep @SECONDS@
echo "== after $(cat $thread/schedstat)"
for file in $(grep -ls memlock /proc/$!/fdinfo/*); do echo "== object"; cat $file; done
echo "== mappings"
grep -E 'anon_inode|^Size|^VmFlags' /proc/$!/smaps
echo "== end"
"#;

pub fn run(counts: &[u32], targets: &mut Targets) -> Result<()> {
    let flamed = target_dir()?.join("release/flamed");
    let script = SCRIPT.replace("@SECONDS@", &SECONDS.to_string());
    println!("| CPUs | A drain, emulated | BPF maps | perf rings |\n|--:|--:|--:|--:|");
    let mut totals = Vec::new();
    for &cpus in counts {
        let console = vm::run_script(cpus, &flamed, &script)?;
        let mark =
            |name| field(&console, name).with_context(|| format!("no figures in:\n{console}"));
        let drain = (mark("== after")? - mark("== before")?) / SECONDS / 1e6;
        let maps = Bpf::from_fdinfo(console.split("== ")).bytes / 1e6;
        let rings = Mapped::from_smaps(&console).perf_rings / 1e6;
        println!("| {cpus} | {drain:.1} ms | {maps:.1} MB | {rings:.1} MB |");
        totals.push((cpus, maps + rings));
    }
    for pair in totals.windows(2) {
        let ((few, less), (many, more)) = (pair[0], pair[1]);
        let each = (more - less) / (f64::from(many) - f64::from(few));
        let what = format!("Kernel memory for each CPU from {few} to {many}");
        targets.at_most(&what, each, MAX_MEGABYTES_PER_CPU, " MB");
    }
    Ok(())
}
