//! `perf.data` to an SVG, beside `perf script` into inferno.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use shell_words::quote;

use super::{measure, programs};
use crate::apt;
use crate::process::{self, as_root, target_dir};

const ROUNDS: usize = 3;
const TARGET_RATIO: f64 = 5.0;

const PYTHON: &str = r#"
import json, re, time
while time.process_time() < 5:
    orders = [{"id": n, "note": "item %d" % n, "parts": list(range(n % 9))} for n in range(2000)]
    text = json.dumps(orders)
    sorted(json.loads(text), key=lambda order: order["note"])
    re.findall(r"item (\d+)", text)
"#;

const NODE: &str = r#"
while (process.cpuUsage().user < 5e6) {
  const orders = Array.from({ length: 2000 }, (_, id) => ({ id, note: `item ${id}` }));
  const text = JSON.stringify(orders);
  JSON.parse(text).sort((one, other) => one.note.localeCompare(other.note));
  text.match(/item \d+/g);
}
"#;

const CPP: &str = r#"
#include <map>
#include <regex>
#include <string>
int main(int, char **words) {
    std::map<std::string, bool> found;
    for (; *words; words++) found[*words] = std::regex_search(*words, std::regex("a+b"));
    return found.size();
}
"#;

/// A name, perf's `--call-graph`, and a command.
const CASES: [(&str, &str, &str); 6] = [
    ("python", "dwarf", "/usr/bin/python3 work.py"),
    ("node", "dwarf", "node --perf-basic-prof work.js"),
    ("build", "dwarf", "c++ -O2 work.cpp -o work"),
    ("python", "fp", "/usr/bin/python3 work.py"),
    ("node", "fp", "node --perf-basic-prof work.js"),
    ("build", "fp", "c++ -O2 work.cpp -o work"),
];

pub fn run() -> Result<()> {
    let needed = [
        ("perf", "linux-perf"),
        ("/usr/bin/python3", "python3"),
        ("node", "nodejs"),
        ("c++", "g++"),
    ];
    for (program, package) in needed {
        if !process::is_installed(program) {
            apt::install(&[package])?;
        }
    }
    let text = |path: &Path| quote(&path.to_string_lossy()).into_owned();
    let flamectl = text(&programs::flamectl()?);
    let collapse = text(&programs::inferno("inferno-collapse-perf")?);
    let draw = text(&programs::inferno("inferno-flamegraph")?);
    let folder = target_dir()?.join("bench-perf-data");
    fs::create_dir_all(&folder)?;
    for (name, source) in [("work.py", PYTHON), ("work.js", NODE), ("work.cpp", CPP)] {
        fs::write(folder.join(name), source)?;
    }

    println!(
        "| Recording | MB | perf script, inferno | flamectl | Wall ratio | CPU ratio | Peak MB |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut misses = Vec::new();
    for (name, call_graph, command) in CASES {
        let data = folder.join(format!("{name}-{call_graph}.data"));
        record(&folder, &data, call_graph, command)?;
        let (megabytes, data) = (fs::metadata(&data)?.len() as f64 / 1e6, text(&data));
        let [theirs, ours] = measure::side_by_side(
            ROUNDS,
            [
                &format!("perf script -f --no-inline -i {data} | {collapse} | {draw}"),
                &format!("{flamectl} flamegraph {data}"),
            ],
        )?;
        let ratio = theirs.wall_seconds / ours.wall_seconds;
        println!(
            "| {name}, {call_graph} | {megabytes:.1} | {:.2} s | {:.3} s | {ratio:.1} | {:.1} | {:.0} and {:.0} |",
            theirs.wall_seconds,
            ours.wall_seconds,
            theirs.cpu_seconds / ours.cpu_seconds.max(0.01),
            theirs.peak_megabytes,
            ours.peak_megabytes,
        );
        misses.extend((ratio < TARGET_RATIO).then(|| format!("{name} with {call_graph}")));
    }
    ensure!(
        misses.is_empty(),
        "under {TARGET_RATIO} times as fast: {}",
        misses.join(", ")
    );
    Ok(())
}

/// At perf's own default rate.
fn record(folder: &Path, data: &Path, call_graph: &str, command: &str) -> Result<()> {
    let mut perf = as_root("perf", "record with kernel frames")?;
    perf.args([
        "record",
        "-q",
        "-e",
        "cpu-clock",
        "--call-graph",
        call_graph,
        "-o",
    ]);
    process::run(perf.arg(data).args(command.split(' ')).current_dir(folder))?;
    let mut chmod = as_root("chmod", "make the recording readable")?;
    process::run(chmod.arg("a+r").arg(data))
}
