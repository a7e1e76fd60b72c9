//! Getting a window to a backend in as many requests as that takes, each of them once.

use std::{
    collections::BTreeMap,
    panic::resume_unwind,
    thread,
    time::{Duration, Instant},
};

use flame_profile::{Profile, Row};
use ring::digest::{SHA256, digest};

use super::{outcome::Outcome, relabel};
use crate::ship::{Receipt, Retry, Sink};
use flame_store::{Entry, Span};

/// Under Pyroscope's default of 16,000 samples.
const MOST_ROWS: usize = 8000;
/// How long a request that may itself be at fault holds up the windows behind it. They must still be
/// under an hour old for Pyroscope.
const PATIENCE: Duration = Duration::from_mins(15);
/// The most requests that are under way at once.
const MOST_AT_ONCE: usize = 32;

pub trait Backend: Send + Sync + 'static {
    /// The positions of the rows that may share a request.
    fn groups(&self, profile: &Profile, rows: &[Row]) -> Vec<Vec<usize>>;

    fn send(&self, part: &Part) -> Outcome;
}

/// The rows of one request. There is at least one.
pub struct Part<'a> {
    pub profile: &'a Profile,
    pub span: Span,
    pub rows: Vec<Row<'a>>,
    /// How many requests of its group went before it.
    pub nth: u32,
}

/// The samples in some rows.
pub fn samples(rows: &[Row]) -> u64 {
    rows.iter().map(|row| row.values[0] as u64).sum()
}

/// The nanoseconds that one of their samples stands for.
pub fn period(rows: &[Row]) -> u64 {
    let time: f64 = rows.iter().map(|row| row.values[1]).sum();
    (time / samples(rows).max(1) as f64).round() as u64
}

/// The same for the same bytes, so that a backend can tell a repeat.
pub fn id_of(bytes: &[u8]) -> [u8; 16] {
    std::array::from_fn({
        let hash = digest(&SHA256, bytes);
        move |index| hash.as_ref()[index]
    })
}

pub struct Delivery<B> {
    backend: B,
    /// The daemon's own.
    labels: BTreeMap<String, String>,
    patience: Duration,
    /// So many requests get no patience, as the last window's did not pass while others did. Else one
    /// bad series would hold up every window.
    hopeless: u32,
    /// How many groups have a request under way. It doubles when a window takes half its own length
    /// to send, as with many series and a distant server, and a failure takes it back to one.
    at_once: usize,
    /// Outlives a failure, so that the next try starts with the request that failed.
    window: Option<Unfinished>,
}

/// The number of a group, and the positions of some of its rows.
type Request = (usize, Vec<usize>);

struct Unfinished {
    /// The next one is the last.
    waiting: Vec<Request>,
    /// For each group.
    finished: Vec<u32>,
    in_doubt_since: Option<Instant>,
    given_up: u32,
    is_any_taken: bool,
    receipt: Receipt,
}

impl<B> Delivery<B> {
    pub fn to(backend: B, labels: BTreeMap<String, String>) -> Self {
        Self {
            backend,
            labels,
            patience: PATIENCE,
            hopeless: 0,
            at_once: 1,
            window: None,
        }
    }
}

impl<B: Backend> Sink for Delivery<B> {
    /// Neither backend drops a repeat, so the cursor moves after every window.
    fn most_entries(&self) -> usize {
        1
    }

    fn send(&mut self, batch: &[Entry]) -> Result<Receipt, Retry> {
        let profile = &relabel::for_backends(&batch[0].window.profile, &self.labels);
        let span = batch[0].window.span;
        let rows = Vec::from_iter(profile.rows());
        let groups = || Unfinished::from(self.backend.groups(profile, &rows));
        let window = self.window.get_or_insert_with(groups);
        let started = Instant::now();
        while !window.waiting.is_empty() {
            let requests = window.take_requests(self.at_once);
            let parts = requests.iter().map(|(group, positions)| Part {
                profile,
                span,
                rows: positions.iter().map(|&it| rows[it]).collect(),
                nth: window.finished[*group],
            });
            let outcomes = send_at_once(&self.backend, parts.collect());
            let (mut failure, mut is_doubted, mut refusal) = (None, false, None);
            for (request, (all, outcome)) in requests.into_iter().zip(outcomes) {
                let group = request.0;
                match outcome {
                    Outcome::Taken => {
                        window.is_any_taken = true;
                        window.finished[group] += 1;
                    }
                    Outcome::Partly(refused, why) => window.refuse(group, refused, why),
                    Outcome::TooLarge(_) if request.1.len() > 1 => window.halve(request),
                    Outcome::TooLarge(why) | Outcome::Refused(why) => {
                        window.refuse(group, all, why)
                    }
                    Outcome::WindowRefused(why) => {
                        window.waiting.push(request);
                        refusal = Some((group, why));
                    }
                    Outcome::Doubtful(retry)
                        if !window.has_patience(self.patience, self.hopeless) =>
                    {
                        window.given_up += 1;
                        window.refuse(
                            group,
                            all,
                            format!("gave up on a request: {:#}", retry.cause),
                        );
                    }
                    Outcome::Doubtful(retry) => {
                        window.waiting.push(request);
                        (failure, is_doubted) = (Some(retry), true);
                    }
                    Outcome::Later(retry) => {
                        window.waiting.push(request);
                        failure = Some(retry);
                    }
                }
            }
            window.in_doubt_since.take_if(|_| !is_doubted);
            if let Some((group, why)) = refusal {
                let left = window.waiting.drain(..).flat_map(|(_, it)| it);
                let left = Vec::from_iter(left.map(|it| rows[it]));
                window.refuse(group, samples(&left), why);
            } else if let Some(retry) = failure {
                self.at_once = 1;
                return Err(retry);
            }
        }
        if started.elapsed() > batch[0].window.resolution / 2 {
            self.at_once = MOST_AT_ONCE.min(2 * self.at_once);
        }
        if !window.receipt.is_blank {
            self.hopeless = window.given_up * u32::from(window.is_any_taken);
        }
        Ok(self.window.take().map(|it| it.receipt).unwrap_or_default())
    }
}

/// The samples and the outcome of each.
fn send_at_once(backend: &impl Backend, parts: Vec<Part>) -> Vec<(u64, Outcome)> {
    thread::scope(|scope| {
        let send = |part: Part| (samples(&part.rows), backend.send(&part));
        let calls = Vec::from_iter(parts.into_iter().map(|it| scope.spawn(move || send(it))));
        let ended = calls.into_iter().map(|call| call.join());
        ended
            .map(|it| it.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    })
}

impl From<Vec<Vec<usize>>> for Unfinished {
    fn from(groups: Vec<Vec<usize>>) -> Self {
        let requests = groups.iter().enumerate().flat_map(|(group, rows)| {
            (rows.chunks(MOST_ROWS)).map(move |rows| (group, rows.to_vec()))
        });
        Self {
            waiting: requests.rev().collect(),
            finished: vec![0; groups.len()],
            in_doubt_since: None,
            given_up: 0,
            is_any_taken: false,
            receipt: Receipt {
                is_blank: groups.iter().all(Vec::is_empty),
                ..Receipt::default()
            },
        }
    }
}

impl Unfinished {
    /// The next ones, of which no two have one group, as those are numbered in order.
    fn take_requests(&mut self, most: usize) -> Vec<Request> {
        let mut taken: Vec<Request> = Vec::new();
        while taken.len() < most
            && let Some(next) = (self.waiting).pop_if(|next| taken.iter().all(|it| it.0 != next.0))
        {
            taken.push(next);
        }
        taken
    }

    fn has_patience(&mut self, patience: Duration, hopeless: u32) -> bool {
        let since = self.in_doubt_since.get_or_insert_with(Instant::now);
        since.elapsed() < patience && self.given_up >= hopeless
    }

    fn refuse(&mut self, group: usize, samples: u64, why: String) {
        self.receipt.refused_samples += samples;
        if samples > 0 || self.receipt.complaint.is_none() {
            self.receipt.complaint = Some(why);
        }
        self.finished[group] += 1;
    }

    fn halve(&mut self, (group, mut rows): Request) {
        let second_half = rows.split_off(rows.len() / 2);
        self.waiting.extend([(group, second_half), (group, rows)]);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use flame_profile::StackId;

    use super::*;
    use crate::export::outcome::retry;
    use flame_store::Window;

    /// The samples and the number of each.
    type Requests = Vec<(u64, u32)>;

    /// Answers by a script, and notes the requests.
    struct Scripted(Mutex<(Vec<Outcome>, Requests)>);

    impl Backend for Scripted {
        fn groups(&self, _: &Profile, _: &[Row]) -> Vec<Vec<usize>> {
            vec![vec![0, 1], vec![2]]
        }

        fn send(&self, part: &Part) -> Outcome {
            let (script, seen) = &mut *self.0.lock().unwrap();
            seen.push((samples(&part.rows), part.nth));
            script.remove(0)
        }
    }

    /// A window with rows of 1, 2 and 4 samples.
    fn batch() -> [Entry; 1] {
        let mut profile = Profile::cpu();
        for (pid, samples) in [("1", 1.0), ("2", 2.0), ("3", 4.0)] {
            let labels = profile.intern_labels([("pid", pid)]);
            profile.add(labels, StackId::EMPTY, &[samples, samples]);
        }
        [Entry {
            shard: 0,
            position: 0,
            windows: 1,
            is_shortened: false,
            idle_labels: None,
            window: Window {
                span: Span { start: 0, end: 1 },
                resolution: Duration::from_hours(1),
                profile,
                labels: Default::default(),
                stats: Default::default(),
            },
        }]
    }

    /// The refused samples and the requests of that window.
    fn deliver(patience: Duration, script: Vec<Outcome>) -> (u64, Requests) {
        let batch = batch();
        let mut delivery =
            Delivery::to(Scripted(Mutex::new((script, Vec::new()))), BTreeMap::new());
        delivery.patience = patience;
        let receipt = std::iter::repeat_with(|| delivery.send(&batch)).find_map(Result::ok);
        let (_, seen) = delivery.backend.0.into_inner().unwrap();
        (receipt.unwrap().refused_samples, seen)
    }

    fn again() -> Retry {
        retry(String::new(), Duration::ZERO)
    }

    #[test]
    fn a_retry_starts_with_the_request_that_failed_and_remembers_refusals() {
        let large = || Outcome::TooLarge(String::new());
        let (doubtful, taken) = (Outcome::Doubtful(again()), || Outcome::Taken);
        let script = vec![large(), large(), doubtful, taken(), taken()];
        let requests = vec![(3, 0), (1, 0), (2, 1), (2, 1), (4, 0)];
        assert_eq!(deliver(PATIENCE, script), (1, requests));
    }

    #[test]
    fn patience_ends_for_a_doubtful_request_and_not_for_an_outage() {
        let (later, doubtful) = (Outcome::Later(again()), Outcome::Doubtful(again()));
        let delivered = deliver(Duration::ZERO, vec![later, Outcome::Taken, doubtful]);
        assert_eq!(delivered, (4, vec![(3, 0), (3, 0), (4, 0)]));
    }

    #[test]
    fn a_series_that_always_fails_holds_up_one_window_and_a_failing_server_all() {
        let (bad, good) = (|| Outcome::Doubtful(again()), || Outcome::Taken);
        let script = vec![bad(), good(), bad(), good(), bad(), bad()];
        let mut delivery =
            Delivery::to(Scripted(Mutex::new((script, Vec::new()))), BTreeMap::new());
        let mut refused = |patience| {
            delivery.patience = patience;
            delivery.send(&batch()).ok().map(|it| it.refused_samples)
        };
        assert_eq!(refused(Duration::ZERO), Some(3));
        assert_eq!(refused(PATIENCE), Some(3));
        assert_eq!(refused(PATIENCE), None);
    }

    /// Has a series for each row, and notes the most requests that it had at once.
    #[derive(Default)]
    struct Distant(Mutex<(usize, usize, u64)>);

    impl Backend for Distant {
        fn groups(&self, _: &Profile, rows: &[Row]) -> Vec<Vec<usize>> {
            (0..rows.len()).map(|row| vec![row]).collect()
        }

        fn send(&self, part: &Part) -> Outcome {
            self.0.lock().unwrap().0 += 1;
            thread::sleep(Duration::from_millis(100));
            let (under_way, most, taken) = &mut *self.0.lock().unwrap();
            (*most, *taken) = ((*most).max(*under_way), *taken + samples(&part.rows));
            *under_way -= 1;
            Outcome::Taken
        }
    }

    #[test]
    fn series_go_side_by_side_once_a_window_takes_too_long() {
        let (mut delivery, mut batch) =
            (Delivery::to(Distant::default(), BTreeMap::new()), batch());
        batch[0].window.resolution = Duration::from_millis(10);
        let mut windows = 0;
        while delivery.backend.0.lock().unwrap().1 < 3 {
            assert!(windows < 50 && delivery.send(&batch).is_ok());
            windows += 1;
        }
        assert!(windows >= 3, "it starts with one, and then has two");
        assert_eq!(delivery.backend.0.lock().unwrap().2, 7 * windows);
    }

    #[test]
    fn a_window_that_is_too_old_takes_one_request() {
        let script = vec![Outcome::WindowRefused(String::new())];
        assert_eq!(deliver(PATIENCE, script), (7, vec![(3, 0)]));
    }
}
