//! What a daemon has stored, and whether that is all that it sampled.

use flame_testkit::stress::Rig;
use serde_json::Value;

/// Folded stacks with their samples.
pub struct Stacks(pub Vec<(String, u64)>);

impl Stacks {
    /// Those of the windows between two times that `flamectl status` gave.
    pub fn read(rig: &Rig, from: &Value, to: &Value, flags: &[&str]) -> Self {
        let range = format!("{}..{}", from.as_str().unwrap(), to.as_str().unwrap());
        let folded = query(rig, &[&["collapse", &range], flags].concat());
        let parse = |line: &str| {
            let (stack, samples) = line.rsplit_once(' ').unwrap();
            (stack.to_owned(), samples.parse().unwrap())
        };
        Self(folded.unwrap_or_default().lines().map(parse).collect())
    }

    /// All of them, with the status, once it is checked that they add up. The load must have ended.
    pub fn of_whole_history(rig: &Rig, flags: &[&str]) -> (Self, Value) {
        let status = rig.status_when_stored().unwrap();
        let store = &status["store"];
        let stacks = Self::read(rig, &store["oldest"], &store["newest"], flags);
        eprintln!("{}", rig.flamectl(&["status"]).unwrap());
        assert_adds_up(stacks.total(), &status);
        (stacks, status)
    }

    pub fn total(&self) -> u64 {
        self.samples(|_| true)
    }

    pub fn samples(&self, wanted: impl Fn(&str) -> bool) -> u64 {
        let stacks = self.0.iter().filter(|(stack, _)| wanted(stack));
        stacks.map(|(_, samples)| samples).sum()
    }

    #[track_caller]
    pub fn assert_share(&self, percent: f64, what: &str, wanted: impl Fn(&str) -> bool) {
        let share = 100.0 * self.samples(&wanted) as f64 / self.total() as f64;
        eprintln!("{share:.2}% of {} samples {what}", self.total());
        let others = self.0.iter().filter(|(stack, _)| !wanted(stack));
        assert!(
            share >= percent,
            "under {percent}% of the samples {what}; others are {:#?}",
            Vec::from_iter(others.take(10))
        );
    }
}

/// The answer, unless the range is empty, as a short one can be on a machine that stalls.
pub fn query(rig: &Rig, args: &[&str]) -> Option<String> {
    let answer = rig.flamectl(args).map_err(|error| error.to_string());
    match answer {
        Err(error) if error.contains("no data for") || error.contains("no samples") => None,
        answer => Some(answer.unwrap()),
    }
}

/// Whether the walk reached the root, and the function of each frame was found.
pub fn is_whole_and_known(stack: &str) -> bool {
    let is_known = |frame: &str| !frame.starts_with('[') || frame.contains("+0x");
    stack.split(';').all(is_known)
}

#[track_caller]
pub fn count(status: &Value, pointer: &str) -> u64 {
    status.pointer(pointer).unwrap().as_u64().unwrap()
}

/// Every sample that the kernel program took is `stored`, or else counted as lost.
#[track_caller]
pub fn assert_adds_up(stored: u64, status: &Value) {
    let lost = count(status, "/lost_samples") + count(status, "/store/unstored_samples");
    assert_eq!(stored + lost, count(status, "/samples_taken"), "{status:#}");
}
