//! Folded stacks to an SVG, beside inferno.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{measure, programs};
use crate::process::target_dir;

const STACKS: usize = 150_000;
const ROUNDS: usize = 9;
/// Of inferno's CPU time.
const TARGET: f64 = 0.5;

const LAYERS: u64 = 64;
const FUNCTIONS_IN_A_LAYER: u64 = 400;
/// Every stack starts with a runtime's frames.
const SHALLOWEST: u64 = 10;

pub fn run() -> Result<()> {
    let ours = quoted(&programs::flamectl()?) + " flamegraph";
    let theirs = quoted(&programs::inferno("inferno-flamegraph")?);
    let folder = target_dir()?.join("bench");
    fs::create_dir_all(&folder)?;

    let sorted = folded_lines();
    let mut shuffled = sorted.clone();
    let mut dice = Dice(2);
    shuffled.sort_by_cached_key(|_| dice.below(u64::MAX));
    let frames: usize = sorted.iter().map(|it| it.split(';').count()).sum();
    let megabytes = sorted.iter().map(String::len).sum::<usize>() as f64 / 1e6;
    let depth = frames / STACKS;
    println!("{STACKS} distinct stacks of {depth} frames on average, {megabytes:.0} MB");

    let mut ratios = Vec::new();
    for (order, lines) in [("sorted", sorted), ("shuffled", shuffled)] {
        let input = folder.join(format!("{order}.folded"));
        fs::write(&input, lines.concat())?;
        let outputs =
            ["flamectl", "inferno"].map(|name| (name, folder.join(format!("{name}.svg"))));
        let [a, b] = [(&ours, &outputs[0].1), (&theirs, &outputs[1].1)]
            .map(|(command, svg)| format!("{command} {} > {}", quoted(&input), quoted(svg)));
        let costs = measure::side_by_side(ROUNDS, [&a, &b])?;
        println!("{order} lines:");
        for ((name, svg), cost) in outputs.iter().zip(costs) {
            let drawn = fs::read_to_string(svg)?.matches("<title>").count();
            println!(
                "  {name:8} {:.2} s of CPU, {:4.0} MB, {drawn} frames drawn",
                cost.cpu_seconds, cost.peak_megabytes
            );
        }
        let ratio = costs[0].cpu_seconds / costs[1].cpu_seconds;
        println!("  {ratio:.2} of inferno's CPU time; the target is at most {TARGET}");
        ratios.push(ratio);
    }
    let is_met = ratios.iter().all(|&ratio| ratio <= TARGET);
    ensure!(is_met, "the target is missed");
    Ok(())
}

fn quoted(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into()
}

/// Samples of a made-up program. As in real ones, most functions have one callee that matters, a
/// few stacks are hot, and most are seen once.
fn folded_lines() -> Vec<String> {
    let mut dice = Dice(1);
    let mut counts: BTreeMap<Vec<u64>, u32> = BTreeMap::new();
    while counts.len() < STACKS {
        let mut stack = vec![0];
        for layer in 1..LAYERS {
            if layer >= SHALLOWEST && dice.below(20) == 0 {
                break;
            }
            let mut caller = Dice(stack[stack.len() - 1]);
            let callees = [1, 1, 1, 1, 2, 2, 3, 5, 12][caller.below(9) as usize];
            let rank = (1..callees).take_while(|_| dice.below(5) < 2).count();
            let callee = (0..=rank).fold(0, |_, _| caller.below(FUNCTIONS_IN_A_LAYER));
            stack.push(layer * FUNCTIONS_IN_A_LAYER + callee);
        }
        *counts.entry(stack).or_default() += 1;
    }
    let names: Vec<String> = (0..LAYERS * FUNCTIONS_IN_A_LAYER).map(name).collect();
    let line = |(stack, count): (Vec<u64>, u32)| {
        let frames: Vec<&str> = stack.iter().map(|&it| &*names[it as usize]).collect();
        format!("{} {count}\n", frames.join(";"))
    };
    let mut lines: Vec<String> = counts.into_iter().map(line).collect();
    lines.sort_unstable();
    lines
}

fn name(function: u64) -> String {
    let mut dice = Dice(!function);
    let mut pick = |words: &'static str| {
        let words: Vec<&str> = words.split(' ').collect();
        words[dice.below(words.len() as u64) as usize]
    };
    let package = pick("shop::api shop::orders storage::index net::http codec::json std::io core");
    let kind = pick("Request Session Table<Row> Cursor Buffer Parser Pool<Conn> Map<K,V>");
    let verb = pick("read write poll find insert flush decode visit drop lock next");
    match function % 4 {
        0 => format!("{verb}_{function}"),
        _ => format!("{package}::{kind}::{verb}_{function}"),
    }
}

/// The same numbers for the same seed, on every machine.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        self.0 = self.0.wrapping_add(ODD);
        let mixed = (self.0 ^ self.0 >> 32).wrapping_mul(ODD);
        ((mixed ^ mixed >> 29).wrapping_mul(ODD) >> 16) % bound
    }
}
