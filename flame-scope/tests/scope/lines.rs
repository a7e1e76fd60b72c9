//! Reading back what was written.

use flame_scope::{Recorder, Snapshot};

pub fn lines(snapshot: &Snapshot) -> Vec<(String, u64)> {
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).unwrap();
    let split = |line: &str| {
        let (stack, weight) = line.rsplit_once(' ').unwrap();
        (stack.to_owned(), weight.parse().unwrap())
    };
    String::from_utf8(bytes)
        .unwrap()
        .lines()
        .map(split)
        .collect()
}

/// The stacks without their thread.
pub fn stacks(recorder: &Recorder) -> Vec<String> {
    stacks_of(&recorder.snapshot())
}

pub fn stacks_of(snapshot: &Snapshot) -> Vec<String> {
    let below_root = |(stack, _): (String, u64)| stack.split_once(';').unwrap().1.to_owned();
    lines(snapshot).into_iter().map(below_root).collect()
}

pub fn weight(snapshot: &Snapshot, ending: &str) -> u64 {
    let matching = lines(snapshot)
        .into_iter()
        .filter(|it| it.0.ends_with(ending));
    matching.map(|it| it.1).sum()
}

pub fn pause(milliseconds: u64) {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds));
}
