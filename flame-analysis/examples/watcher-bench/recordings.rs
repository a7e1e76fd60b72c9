//! Real programs' samples, window by window.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fastrand::Rng;
use indexmap::IndexSet;

const STACKS: &[u8] = include_bytes!("../../../flame-profile/tests/recordings/stacks.folded.zst");
const WINDOWS: &[u8] = include_bytes!("../../../flame-profile/tests/recordings/windows.folded.zst");
const WARM_UP: &[u8] = include_bytes!("../../../flame-profile/tests/recordings/warm-up.folded.zst");

/// A window with fewer shows only a moment of its program.
const FEWEST_SAMPLES: usize = 400;

/// The JVM is warm in its recording's last windows.
const WARM_WINDOWS: usize = 30;

/// It has too few samples in one to draw from, so each is pooled with the next.
const POOLED_WINDOWS: usize = 6;

#[derive(Default)]
pub struct Recordings {
    pub frames: IndexSet<String>,
    /// Each from its root.
    pub stacks: Vec<Vec<usize>>,
    pub programs: BTreeMap<String, Program>,
}

#[derive(Default)]
pub struct Program {
    /// A stack for each sample of each window.
    pub windows: Vec<Vec<usize>>,
    /// How many of the first windows come only after a start.
    pub warm_up: usize,
    /// The samples of all others.
    pub all_warm: Vec<usize>,
}

impl Program {
    fn warm(&self) -> &[Vec<usize>] {
        &self.windows[self.warm_up..]
    }

    /// The samples of the window so many after its start, and their number beside the usual.
    pub fn window(&self, age: usize) -> (&[usize], f64) {
        let warm = self.warm();
        let window = match age.checked_sub(self.warm_up) {
            Some(age) => &warm[age % warm.len()],
            None => &self.windows[age],
        };
        (
            window,
            (window.len() * warm.len()) as f64 / self.all_warm.len() as f64,
        )
    }
}

impl Recordings {
    /// One recording has whole stacks, and the other says in which window each innermost function ran.
    pub fn read(random: &mut Rng) -> Result<Self> {
        let (mut all, mut by_leaf) = (Self::default(), BTreeMap::<_, Vec<usize>>::new());
        for (words, count) in lines(STACKS)? {
            let key = (words[0].clone(), words[words.len() - 1].clone());
            let stack = all.add_stack(&words[1..]);
            (by_leaf.entry(key).or_default()).extend(std::iter::repeat_n(stack, count));
        }
        for (words, count) in lines(WINDOWS)? {
            let key = (words[1].clone(), words[words.len() - 1].clone());
            let stacks = by_leaf.get(&key).context("the recordings differ")?;
            let drawn = (0..count).map(|_| stacks[random.usize(..stacks.len())]);
            all.window(&words)?.extend(drawn);
        }
        for program in all.programs.values_mut() {
            program.windows.retain(|it| it.len() >= FEWEST_SAMPLES);
        }
        for (words, count) in lines(WARM_UP)? {
            let stack = all.add_stack(&words[2..]);
            all.window(&words)?
                .extend(std::iter::repeat_n(stack, count));
        }
        let java = all
            .programs
            .get_mut("java")
            .context("no JVM was recorded")?;
        let pooled = java.windows.windows(POOLED_WINDOWS).map(<[_]>::concat);
        java.windows = pooled.collect();
        java.warm_up = java.windows.len() - WARM_WINDOWS;
        for program in all.programs.values_mut() {
            program.all_warm = program.warm().concat();
        }
        Ok(all)
    }

    fn add_stack(&mut self, frames: &[String]) -> usize {
        let frames = frames
            .iter()
            .map(|it| self.frames.insert_full(it.clone()).0);
        self.stacks.push(frames.collect());
        self.stacks.len() - 1
    }

    fn window(&mut self, words: &[String]) -> Result<&mut Vec<usize>> {
        let number: usize = words[0].parse()?;
        let windows = &mut self.programs.entry(words[1].clone()).or_default().windows;
        windows.resize(windows.len().max(number + 1), Vec::new());
        Ok(&mut windows[number])
    }

    /// Of a program's samples, the share whose stack `is_in`.
    pub fn share(&self, program: &str, is_in: impl Fn(&[usize]) -> bool) -> f64 {
        let samples = self.programs[program].all_warm.iter();
        let count = samples
            .clone()
            .filter(|&&it| is_in(&self.stacks[it]))
            .count();
        count as f64 / samples.count() as f64
    }

    /// The functions that have from 5% to 60% of a program, with their callees. A JIT's own are left out.
    pub fn heavy_functions(&self, program: &str) -> Vec<usize> {
        let (mut counts, mut all) = (BTreeMap::<usize, usize>::new(), 0);
        for &stack in &self.programs[program].all_warm {
            let frames = &self.stacks[stack];
            let is_jit = |it: &usize| self.frames[*it].starts_with("CompileBroker::");
            let frames = if frames.iter().any(is_jit) {
                &[]
            } else {
                &frames[..]
            };
            for frame in IndexSet::<&usize>::from_iter(frames) {
                *counts.entry(*frame).or_default() += 1;
            }
            all += 1;
        }
        counts.retain(|_, count| (5 * all..=60 * all).contains(&(100 * *count)));
        counts.into_keys().collect()
    }
}

fn lines(compressed: &[u8]) -> Result<Vec<(Vec<String>, usize)>> {
    let text = String::from_utf8(zstd::decode_all(compressed)?)?;
    let lines = text.lines().map(|line| {
        let (stack, count) = line.rsplit_once(' ').context("a line has no count")?;
        Ok((stack.split(';').map(String::from).collect(), count.parse()?))
    });
    lines.collect()
}
