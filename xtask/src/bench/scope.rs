//! The cost of a flame-scope guard: beside two clock reads, and beside nothing when compiled away.

use anyhow::Result;

use crate::process::{self, cargo};

pub fn run() -> Result<()> {
    let measure = |features: &str| {
        let mut cargo = cargo();
        cargo.args(["run", "--quiet", "--release", "--package=flame-scope"]);
        process::run(cargo.args(["--example=scope-cost", "--features", features]))
    };
    let recording = measure("");
    println!("\nWith the feature `off`:");
    recording.and(measure("off"))
}
