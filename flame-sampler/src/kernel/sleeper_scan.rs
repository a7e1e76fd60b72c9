//! Reading the task iterator, which blocks for as long as a process that it walks holds the lock on
//! its memory.

use std::error::Error;
use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Their stacks fit the ring even if all of them have to be copied.
const SLEEPERS_AT_ONCE: usize = 32;
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// The iterator, unless it has reached its end.
type Rest<I> = io::Result<Option<I>>;

/// A pass over the threads that sleep. It has one lane, so there is never more than one read.
#[derive(Default)]
pub(super) enum SleeperScan<I> {
    #[default]
    Idle,
    UnderWay(I),
    /// A read has overrun its time, and its thread is left behind until it returns.
    Stuck(mpsc::Receiver<Rest<I>>),
}

impl<I: Read + Send + 'static> SleeperScan<I> {
    /// Walks some more threads. `begin` makes the iterator for a new pass.
    pub fn advance(&mut self, begin: impl FnOnce() -> Result<I, Box<dyn Error>>) {
        let read = match std::mem::take(self) {
            Self::Idle => begin().and_then(start_read).map(|it| (it, TIME_LIMIT)),
            Self::UnderWay(iterator) => start_read(iterator).map(|it| (it, TIME_LIMIT)),
            Self::Stuck(answer) => Ok((answer, Duration::ZERO)),
        };
        let next = read.and_then(|(answer, limit)| match answer.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) => Ok(Self::Stuck(answer)),
            rest => Ok(rest??.map_or(Self::Idle, Self::UnderWay)),
        });
        *self = next.unwrap_or_else(|error| {
            tracing::warn!("threads that were asleep already are left out: {error}");
            Self::Idle
        });
    }

    pub fn is_stuck(&self) -> bool {
        matches!(self, Self::Stuck(_))
    }
}

fn start_read<I: Read + Send + 'static>(
    mut iterator: I,
) -> Result<mpsc::Receiver<Rest<I>>, Box<dyn Error>> {
    let (reply, answer) = mpsc::channel();
    let thread = std::thread::Builder::new().name("flame-sleepers".into());
    thread.spawn(move || {
        let walked = iterator.read(&mut [0; SLEEPERS_AT_ONCE]);
        // Nobody listens if the sampler has ended meanwhile.
        let _ = reply.send(walked.map(|walked| (walked > 0).then_some(iterator)));
    })?;
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_read_that_blocks_is_left_behind_and_the_pass_goes_on_when_it_returns() {
        let (iterator, mut kernel) = io::pipe().unwrap();
        let no_second_pass = || panic!("the lane is in use");
        let mut look = SleeperScan::Idle;

        look.advance(|| Ok(iterator));
        assert!(look.is_stuck());
        look.advance(no_second_pass);
        assert!(look.is_stuck());

        kernel.write_all(&[0]).unwrap();
        while look.is_stuck() {
            std::thread::yield_now();
            look.advance(no_second_pass);
        }
        assert!(matches!(look, SleeperScan::UnderWay(_)));
    }
}
