//! Getting a window to a backend in as many requests as that takes, each of them once.

use std::time::{Duration, Instant};

use flame_profile::{Profile, Row};
use ring::digest::{SHA256, digest};

use super::outcome::Outcome;
use crate::{
    ship::{Receipt, Retry, Sink},
    store::Entry,
    time::Span,
};

/// Before compression. Pyroscope never admits more than its burst, 2 MB by default, and gRPC servers
/// take 4 MiB.
pub const LARGEST_REQUEST_BYTES: usize = 1 << 20;
/// Under Pyroscope's default of 16,000 samples.
const MOST_ROWS: usize = 8000;
/// How long a request that may itself be at fault holds up the windows behind it. They must still be
/// under an hour old for Pyroscope.
const PATIENCE: Duration = Duration::from_mins(15);

pub trait Backend: Send + 'static {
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
    patience: Duration,
    /// So many requests get no patience, as the last window's did not pass while others did. Else one
    /// bad series would hold up every window.
    hopeless: u32,
    /// Outlives a failure, so that the next try starts with the request that failed.
    window: Option<Unfinished>,
}

struct Unfinished {
    /// The rows of each request, the next one last, with the number of their group.
    waiting: Vec<(usize, Vec<usize>)>,
    /// For each group.
    finished: Vec<u32>,
    in_doubt_since: Option<Instant>,
    given_up: u32,
    is_any_taken: bool,
    receipt: Receipt,
}

impl<B> Delivery<B> {
    pub fn to(backend: B) -> Self {
        Self {
            backend,
            patience: PATIENCE,
            hopeless: 0,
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
        let (profile, span) = (&batch[0].window.profile, batch[0].window.span);
        let rows = Vec::from_iter(profile.rows());
        let groups = || Unfinished::from(self.backend.groups(profile, &rows));
        let window = self.window.get_or_insert_with(groups);
        while let Some((group, positions)) = window.waiting.last() {
            let part = Part {
                profile,
                span,
                rows: positions.iter().map(|&it| rows[it]).collect(),
                nth: window.finished[*group],
            };
            let all = samples(&part.rows);
            match self.backend.send(&part) {
                Outcome::Taken => {
                    window.is_any_taken = true;
                    window.finish_request();
                }
                Outcome::Partly(refused, why) => window.refuse(refused, why),
                Outcome::TooLarge(_) if positions.len() > 1 => window.halve_request(),
                Outcome::TooLarge(why) | Outcome::Refused(why) => window.refuse(all, why),
                Outcome::WindowRefused(why) => {
                    let left = window.waiting.drain(..).flat_map(|(_, it)| it);
                    let left = Vec::from_iter(left.map(|it| rows[it]));
                    window.refuse(samples(&left), why);
                }
                Outcome::Later(retry) => {
                    window.in_doubt_since = None;
                    return Err(retry);
                }
                Outcome::Doubtful(retry) => {
                    let since = window.in_doubt_since.get_or_insert_with(Instant::now);
                    if since.elapsed() < self.patience && window.given_up >= self.hopeless {
                        return Err(retry);
                    }
                    window.given_up += 1;
                    window.refuse(all, format!("gave up on a request: {:#}", retry.cause));
                }
            }
        }
        if !window.receipt.is_blank {
            self.hopeless = window.given_up * u32::from(window.is_any_taken);
        }
        Ok(self.window.take().map(|it| it.receipt).unwrap_or_default())
    }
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
    fn finish_request(&mut self) {
        self.in_doubt_since = None;
        if let Some((group, _)) = self.waiting.pop() {
            self.finished[group] += 1;
        }
    }

    fn refuse(&mut self, samples: u64, why: String) {
        self.receipt.refused_samples += samples;
        if samples > 0 || self.receipt.complaint.is_none() {
            self.receipt.complaint = Some(why);
        }
        self.finish_request();
    }

    fn halve_request(&mut self) {
        if let Some((group, rows)) = self.waiting.last_mut() {
            let first_half = (*group, rows.drain(..rows.len() / 2).collect());
            self.waiting.push(first_half);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use flame_profile::StackId;

    use super::*;
    use crate::{export::outcome::retry, store::Window};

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
                resolution: Duration::ZERO,
                profile,
                labels: Default::default(),
                stats: Default::default(),
            },
        }]
    }

    /// The refused samples and the requests of that window.
    fn deliver(patience: Duration, script: Vec<Outcome>) -> (u64, Requests) {
        let batch = batch();
        let mut delivery = Delivery::to(Scripted(Mutex::new((script, Vec::new()))));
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
        let mut delivery = Delivery::to(Scripted(Mutex::new((script, Vec::new()))));
        let mut refused = |patience| {
            delivery.patience = patience;
            delivery.send(&batch()).ok().map(|it| it.refused_samples)
        };
        assert_eq!(refused(Duration::ZERO), Some(3));
        assert_eq!(refused(PATIENCE), Some(3));
        assert_eq!(refused(PATIENCE), None);
    }

    #[test]
    fn a_window_that_is_too_old_takes_one_request() {
        let script = vec![Outcome::WindowRefused(String::new())];
        assert_eq!(deliver(PATIENCE, script), (7, vec![(3, 0)]));
    }
}
