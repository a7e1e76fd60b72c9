//! A finding as the store keeps it. These messages are part of the store's format.

use flame_analysis::watch::{self, Signal, Subject, Yardstick};
use flame_proto::v1;
use prost::Message;

const YARDSTICKS: [Yardstick; 3] = [Yardstick::Share, Yardstick::Rate, Yardstick::Size];

#[derive(Clone, PartialEq, Message)]
pub struct Entries {
    /// The oldest first.
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(message, required, tag = "1")]
    pub finding: v1::Finding,
    /// The store's running time when it was found.
    #[prost(sint64, tag = "2")]
    pub birth: i64,
    /// The ordinary user who may see it.
    #[prost(uint32, optional, tag = "3")]
    pub reader: Option<u32>,
    /// Whether the webhook has yet to get it.
    #[prost(bool, tag = "4")]
    pub is_unsent: bool,
    /// Absent for an end.
    #[prost(message, optional, tag = "5")]
    pub change: Option<Change>,
}

/// A [`watch::Change`].
#[derive(Clone, PartialEq, Message)]
pub struct Change {
    #[prost(string, tag = "1")]
    service: String,
    #[prost(string, tag = "2")]
    owner: String,
    #[prost(message, repeated, tag = "3")]
    steps: Vec<Step>,
    #[prost(bool, tag = "4")]
    is_slow: bool,
    #[prost(bool, tag = "5")]
    is_deployed: bool,
    #[prost(sint64, tag = "6")]
    onset: i64,
    #[prost(sint64, optional, tag = "7")]
    pub end: Option<i64>,
    #[prost(sint64, tag = "8")]
    high_start: i64,
    #[prost(sint64, tag = "9")]
    high_end: i64,
}

#[derive(Clone, PartialEq, Message)]
struct Step {
    #[prost(fixed32, tag = "1")]
    function: u32,
    #[prost(bool, tag = "2")]
    is_own_code: bool,
    /// A position in [`YARDSTICKS`].
    #[prost(uint32, tag = "3")]
    yardstick: u32,
    #[prost(double, tag = "4")]
    before: f64,
    #[prost(double, tag = "5")]
    after: f64,
}

impl From<watch::Change> for Change {
    fn from(change: watch::Change) -> Self {
        let steps = change.steps.iter().map(|it| Step {
            function: it.signal.function,
            is_own_code: it.signal.is_own_code,
            yardstick: YARDSTICKS
                .iter()
                .take_while(|kind| **kind != it.yardstick)
                .count() as u32,
            before: it.values[0],
            after: it.values[1],
        });
        Self {
            service: change.subject.service,
            owner: change.subject.owner,
            steps: steps.collect(),
            is_slow: change.is_slow,
            is_deployed: change.is_deployed,
            onset: change.onset,
            end: change.end,
            high_start: change.high.start,
            high_end: change.high.end,
        }
    }
}

impl From<Change> for watch::Change {
    fn from(change: Change) -> Self {
        let steps = change.steps.iter().map(|it| watch::Step {
            signal: Signal {
                function: it.function,
                is_own_code: it.is_own_code,
            },
            yardstick: *YARDSTICKS
                .get(it.yardstick as usize)
                .unwrap_or(&Yardstick::Rate),
            values: [it.before, it.after],
        });
        Self {
            subject: Subject {
                service: change.service,
                owner: change.owner,
            },
            steps: steps.collect(),
            is_slow: change.is_slow,
            is_deployed: change.is_deployed,
            onset: change.onset,
            end: change.end,
            high: change.high_start..change.high_end,
        }
    }
}
