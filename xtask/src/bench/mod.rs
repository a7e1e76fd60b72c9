//! `cargo xtask bench`.

mod collapse;
mod fleet;
mod measure;
mod perf_data;
mod programs;
mod scope;
mod store;
mod svg;
mod viewer;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// Size, query times and memory with the history of a 16-core host
    Store(store::Args),
    /// A diff over 1,000 hosts on ClickHouse
    Fleet,
    /// `perf script` text to folded stacks, beside inferno
    Collapse,
    /// `perf.data` to an SVG, beside `perf script` into inferno
    PerfData,
    /// Folded stacks to an SVG, beside inferno
    Svg,
    /// Opening and zooming a million frames in a browser
    Viewer,
    /// The cost of one flame-scope guard, beside two clock reads
    Scope,
}

pub fn run(args: &Args) -> Result<()> {
    match &args.benchmark {
        Benchmark::Store(args) => store::run(args),
        Benchmark::Fleet => fleet::run(),
        Benchmark::Collapse => collapse::run(),
        Benchmark::PerfData => perf_data::run(),
        Benchmark::Svg => svg::run(),
        Benchmark::Viewer => viewer::run(),
        Benchmark::Scope => scope::run(),
    }
}
