//! Opening and zooming a million frames in Chromium. `web-tests/bench.js` holds the stopwatch.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::programs;
use crate::process::{self, target_dir, workspace_root};

const FRAMES: usize = 1_000_000;
const FUNCTIONS: usize = 20_011;
const DEPTH: usize = 36;
const SPEEDSCOPE: &str = "speedscope@1.25.0";

pub fn run() -> Result<()> {
    let flamectl = programs::flamectl()?;
    let folder = target_dir()?.join("bench-viewer");
    fs::create_dir_all(&folder)?;
    let [folded, html, json] =
        ["folded", "html", "speedscope.json"].map(|ending| folder.join(format!("big.{ending}")));
    let stacks = write_stacks(&folded)?;
    for output in [&html, &json] {
        let mut command = Command::new(&flamectl);
        process::run(command.arg("flamegraph").arg(&folded).arg("-o").arg(output))?;
    }
    let megabytes = fs::metadata(&html)?.len() as f64 / 1e6;
    println!(
        "{stacks} stacks with at least {FRAMES} distinct frames, in {megabytes:.1} MB of HTML"
    );

    let (web_tests, peers) = (workspace_root().join("web-tests"), folder.join("peers"));
    let npm = |verb| {
        let mut npm = Command::new("npm");
        npm.args([verb, "--prefer-offline", "--no-audit", "--no-fund"]);
        npm
    };
    process::run(npm("ci").current_dir(&web_tests))?;
    process::run(npm("install").args([SPEEDSCOPE, "--prefix"]).arg(&peers))?;
    let speedscope = peers.join("node_modules/speedscope/dist/release/index.html");
    process::run(Command::new("node").args([web_tests.join("bench.js"), html, speedscope, json]))
}

/// Each stack shares a random number of callers with the one before, and its other frames are new.
fn write_stacks(path: &Path) -> Result<usize> {
    let mut output = BufWriter::new(File::create(path)?);
    let mut seed = 1_u64;
    let mut random = move |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % below
    };
    let (mut stack, mut frames, mut stacks) = (Vec::new(), 0, 0);
    while frames < FRAMES {
        let mut last = stack.pop();
        while random(4) > 0 && !stack.is_empty() {
            last = stack.pop();
        }
        while stack.len() < DEPTH {
            // Siblings count up, so that no two have the same name.
            let first = || random(FUNCTIONS as u64) as usize;
            let function = last
                .take()
                .map_or_else(first, |(it, _)| (it + 1) % FUNCTIONS);
            stack.push((function, format!("m{}::f{function}", function % 97)));
            frames += 1;
        }
        let names = Vec::from_iter(stack.iter().map(|(_, name)| name.as_str()));
        let weight = 10_000 / (1 + random(10_000));
        writeln!(output, "{} {weight}", names.join(";"))?;
        stacks += 1;
    }
    output.flush()?;
    Ok(stacks)
}
