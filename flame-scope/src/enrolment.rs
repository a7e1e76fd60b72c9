//! How a thread finds its part of a recorder.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use crate::name;
use crate::record::{Limits, Record};
use crate::thread::{Thread, lock};
use crate::track::Track;

/// No recorder has this key.
const NO_RECORDER: u64 = u64::MAX;

thread_local! {
    static ENROLMENTS: RefCell<Vec<Enrolment>> = const { RefCell::new(Vec::new()) };
    /// The key of the recorder used last, and the track of one of this thread's enrolments.
    static LATEST: Cell<(u64, NonNull<Track>)> = const { Cell::new((NO_RECORDER, NonNull::dangling())) };
}

/// All the threads of one recorder.
#[derive(Default)]
pub(crate) struct Threads {
    pub running: Vec<Arc<Thread>>,
    pub ended: Record,
}

/// A thread's own hold on its part. It is dropped when the thread ends.
pub(crate) struct Enrolment {
    threads: Weak<Mutex<Threads>>,
    pub thread: Arc<Thread>,
    #[cfg(feature = "callers")]
    pub shown: crate::callers::Shown,
}

impl Enrolment {
    /// Lets `with_latest_track` find this track under `key`.
    pub fn make_latest(&self, key: u64) {
        LATEST.set((key, NonNull::from(&*self.thread.track)));
    }

    fn new(threads: &Arc<Mutex<Threads>>) -> Self {
        let thread = Arc::new(Thread {
            name: name::of_thread(),
            tree: Mutex::default(),
            track: Track::new(),
        });
        lock(threads).running.push(Arc::clone(&thread));
        Self {
            threads: Arc::downgrade(threads),
            thread,
            #[cfg(feature = "callers")]
            shown: Default::default(),
        }
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        LATEST.set((NO_RECORDER, NonNull::dangling()));
        if let Some(threads) = self.threads.upgrade() {
            self.thread.track.end_thread();
            let mut threads = lock(&threads);
            threads.running.retain(|it| !Arc::ptr_eq(it, &self.thread));
            threads.ended.add(&self.thread, Limits::ENDED_THREADS);
        }
    }
}

/// The quick way to a track, if its recorder is the one that this thread used last.
#[inline(always)]
pub(crate) fn with_latest_track<T>(key: u64, work: impl FnOnce(&Track) -> T) -> Option<T> {
    let (latest, track) = LATEST.get();
    // SAFETY: a key is set only together with the track of a live enrolment of this thread, and
    // dropping an enrolment clears it. `work` sees only the track, so it drops none.
    (latest == key).then(|| work(unsafe { track.as_ref() }))
}

/// `None` if this thread is exiting, or is already in here.
pub(crate) fn with_enrolment<T>(
    threads: &Arc<Mutex<Threads>>,
    work: impl FnOnce(&mut Enrolment) -> T,
) -> Option<T> {
    let enter = |all: &RefCell<Vec<Enrolment>>| {
        let mut all = all.try_borrow_mut().ok()?;
        let is_ours = |it: &&mut Enrolment| it.threads.as_ptr() == Arc::as_ptr(threads);
        if let Some(enrolment) = all.iter_mut().find(is_ours) {
            return Some(work(enrolment));
        }
        all.retain(|enrolment| enrolment.threads.strong_count() > 0);
        Some(work(all.push_mut(Enrolment::new(threads))))
    };
    ENROLMENTS.try_with(enter).ok().flatten()
}
