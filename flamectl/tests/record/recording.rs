//! What `record` wrote, and the questions that tests ask of it.

use std::process::Output;

use crate::lab::stderr;

/// In samples. They mostly take one, and six where memory is slow to come.
const MOST_IN_START_AND_EXIT: u64 = 20;

pub struct Recording {
    /// Each stack with a `;` at both ends, so that `;name;` matches a whole frame.
    pub stacks: Vec<(String, u64)>,
    pub stdout: String,
    pub stderr: String,
}

impl Recording {
    pub fn new(folded: &str, output: &Output) -> Self {
        let parse = |line: &str| {
            let (stack, samples) = line.rsplit_once(' ').unwrap();
            (format!(";{stack};"), samples.parse().unwrap())
        };
        Self {
            stacks: folded.lines().map(parse).collect(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: stderr(output),
        }
    }

    pub fn samples(&self) -> u64 {
        self.count(|_| true)
    }

    /// What the summary says was lost.
    pub fn lost_samples(&self) -> u64 {
        let (_, rest) = self.stderr.split_once(", lost ").unwrap_or_default();
        let count = rest.split_once(" samples").map_or("0", |(count, _)| count);
        count.replace(',', "").parse().unwrap_or(0)
    }

    pub fn count(&self, matches: impl Fn(&str) -> bool) -> u64 {
        self.stacks
            .iter()
            .filter(|(stack, _)| matches(stack))
            .map(|(_, samples)| samples)
            .sum()
    }

    /// The samples in which these frames, such as `main;work`, follow each other.
    pub fn count_with(&self, frames: &str) -> u64 {
        let frames = format!(";{frames};");
        self.count(|stack| stack.contains(&frames))
    }

    pub fn percent_with(&self, frames: &str) -> f64 {
        100.0 * self.count_with(frames) as f64 / self.samples() as f64
    }

    /// The part under one root frame.
    pub fn of_process(mut self, name: &str) -> Self {
        self.stacks
            .retain(|(stack, _)| stack.starts_with(&format!(";{name};")));
        self
    }

    /// Without the whole stacks of the loader and of the exit. They are right, but under none of a
    /// program's functions. More of them than one process can have all stay in.
    pub fn between_start_and_exit(&self) -> Self {
        let is_outside = |stack: &str| {
            let frames = [";_dl_start;", ";do_exit_[k];"];
            frames.iter().any(|it| stack.contains(it)) && !stack.contains(";[truncated];")
        };
        let are_few = self.count(is_outside) <= MOST_IN_START_AND_EXIT;
        let stacks = (self.stacks.iter()).filter(|it| !(are_few && is_outside(&it.0)));
        Self {
            stacks: stacks.cloned().collect(),
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
        }
    }

    /// Prints the share of samples that match. On failure it shows the heaviest that do not.
    #[track_caller]
    pub fn assert_share(&self, percent: f64, what: &str, matches: impl Fn(&str) -> bool) {
        let samples = self.samples();
        assert!(samples >= 100, "only {samples} samples: {}", self.stderr);
        let share = 100.0 * self.count(&matches) as f64 / samples as f64;
        println!("{what}: {share:.2}% of {samples} samples, for at least {percent}%");
        let mut others = Vec::from_iter(self.stacks.iter().filter(|(stack, _)| !matches(stack)));
        others.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
        let others = others
            .iter()
            .take(25)
            .map(|(stack, samples)| format!("{samples} {stack:.700}\n"));
        let others = String::from_iter(others);
        assert!(
            share >= percent,
            "{what}: {share:.2}% < {percent}%\n{}{others}",
            self.stderr
        );
    }

    #[track_caller]
    pub fn assert_whole(&self, percent: f64) {
        self.assert_share(percent, "whole", |stack| !stack.contains(";[truncated];"));
    }

    /// Asserts the share of whole stacks in which these frames follow each other.
    #[track_caller]
    pub fn assert_whole_with(&self, percent: f64, frames: &str) {
        let pattern = format!(";{frames};");
        let what = format!("whole with {frames:.60}");
        (self.between_start_and_exit()).assert_share(percent, &what, |stack| {
            stack.contains(&pattern) && !stack.contains(";[truncated];")
        });
    }
}

/// Prints both numbers, and asserts that they differ by at most `percent` of the expected one.
#[track_caller]
pub fn assert_near(what: &str, found: u64, expected: u64, percent: f64) {
    println!("{what}: {found} for {expected} expected");
    assert!(
        expected > 0 && found.abs_diff(expected) as f64 <= expected as f64 * percent / 100.0,
        "{what}: {found} is not within {percent}% of {expected}"
    );
}
