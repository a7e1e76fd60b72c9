//! Recorders and guards.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use crate::enrolment::{Enrolment, Threads, with_enrolment, with_latest_track};
use crate::name::Name;
use crate::record::Limits;
use crate::thread::lock;
use crate::track::{EndedBy, NO_TICKET, Ticket, Track};
use crate::{ENABLED, Snapshot};

/// The recorder of every scope that names no other.
pub static GLOBAL: Recorder = Recorder::new();

static NEXT_KEY: AtomicU64 = AtomicU64::new(1);

/// What [`GLOBAL`] has recorded so far.
#[inline]
pub fn snapshot() -> Snapshot {
    GLOBAL.snapshot()
}

/// Gathers the scopes of any number of threads. It can be a `static`.
#[derive(Default)]
pub struct Recorder {
    /// What threads keep their track under, to find it quickly. While it is 0 none does.
    key: AtomicU64,
    threads: OnceLock<Arc<Mutex<Threads>>>,
    #[cfg(feature = "callers")]
    callers: OnceLock<crate::Callers>,
}

impl Recorder {
    /// A recorder apart from the global one, for `scope!(in recorder, …)`.
    pub const fn new() -> Self {
        Self {
            key: AtomicU64::new(0),
            threads: OnceLock::new(),
            #[cfg(feature = "callers")]
            callers: OnceLock::new(),
        }
    }

    /// Puts the native functions that led to it above each later scope, which then costs
    /// microseconds. The first call decides, and later ones change nothing.
    #[cfg(feature = "callers")]
    #[inline]
    pub fn show_callers(&self, callers: crate::Callers) {
        if ENABLED {
            self.threads();
            self.callers.get_or_init(|| callers);
            self.key.store(0, Relaxed);
        }
    }

    /// Everything recorded so far. Scopes that are open, on any thread, count up to now.
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        if !ENABLED {
            return Snapshot::of(None);
        }
        let threads = lock(self.threads());
        let mut record = threads.ended.clone();
        for thread in &threads.running {
            record.add(thread, Limits::NONE);
        }
        Snapshot::of(Some(record))
    }

    /// Lets a macro take a recorder, a reference or an `Arc` alike, and evaluate it once.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __itself(&self) -> &Self {
        self
    }

    /// The quick way, for a static name that this thread has seen in this place before.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __begin_again(&self, name: &Name<'_>, ended_by: EndedBy) -> Option<Ticket> {
        let name = name.is_static.then_some(&*name.text)?;
        with_latest_track(self.key.load(Relaxed), |it| it.begin_again(name, ended_by))?
    }

    /// The user's function must call this directly, since its frame tells where the callers end.
    #[doc(hidden)]
    #[inline(never)]
    pub fn __begin(&self, name: &str, is_static: bool, ended_by: EndedBy) -> Ticket {
        #[cfg(feature = "callers")]
        let own_frame = 0_u8;
        let begin = |enrolment: &mut Enrolment| {
            let (thread, track) = (&enrolment.thread, &enrolment.thread.track);
            if track.skips(ended_by) {
                return None;
            }
            let outer = track.ledger.running();
            #[cfg(feature = "callers")]
            if let Some(callers) = self.callers.get() {
                // Walking and naming outlast many a scope, so no scope is charged for them.
                track
                    .ledger
                    .switch_to(crate::tree::ROOT, crate::clock::now());
                let own_frame = std::hint::black_box(&raw const own_frame).addr();
                let between = (enrolment.shown).advance(track.depth(), name, *callers, own_frame);
                let (node, _) = thread.stack(outer, between.iter().map(|it| &**it).chain([name]));
                return track.begin(outer, node, ended_by);
            }
            let again = is_static.then(|| track.begin_again(name, ended_by));
            again.flatten().or_else(|| {
                let (node, had_room) = thread.stack(outer, [name]);
                if had_room && is_static {
                    track.add_shortcut(outer, name, node);
                }
                track.begin(outer, node, ended_by)
            })
        };
        let ticket = self.with_enrolment(begin);
        if ticket.is_none() {
            lock(self.threads()).ended.losses.unrecorded_scopes += 1;
        }
        ticket.flatten().unwrap_or(NO_TICKET)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __end(&self) {
        if with_latest_track(self.key.load(Relaxed), Track::end_call).is_none() {
            self.with_enrolment(|it| it.thread.track.end_call());
        }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __guard(&self, ticket: Ticket) -> Guard<'_> {
        Guard {
            recorder: self,
            ticket,
            _on_one_thread: PhantomData,
        }
    }

    #[cold]
    #[inline(never)]
    fn end_guard(&self, ticket: Ticket) {
        if ticket != NO_TICKET {
            self.with_enrolment(|it| it.thread.track.end_guard(ticket));
        }
    }

    #[cold]
    #[inline(never)]
    fn with_enrolment<T>(&self, work: impl FnOnce(&mut Enrolment) -> T) -> Option<T> {
        with_enrolment(self.threads(), |enrolment| {
            if let key @ 1.. = self.key.load(Relaxed) {
                enrolment.make_latest(key);
            }
            work(enrolment)
        })
    }

    fn threads(&self) -> &Arc<Mutex<Threads>> {
        self.threads.get_or_init(|| {
            self.key.store(NEXT_KEY.fetch_add(1, Relaxed), Relaxed);
            Arc::default()
        })
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// Ends its scope when it is dropped, together with any scope still open inside it.
///
/// A scope belongs to its thread, so a guard cannot be sent to another:
///
/// ```compile_fail,E0277
/// let guard = flame_scope::guard!("work");
/// std::thread::spawn(move || drop(guard));
/// ```
#[derive(Debug)]
#[must_use = "the scope ends when the guard is dropped; bind it to a name, or use `scope!`"]
pub struct Guard<'a> {
    recorder: &'a Recorder,
    ticket: Ticket,
    _on_one_thread: PhantomData<*const ()>,
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // Any more than this, and the compiler stops inlining it.
        let (recorder, ticket) = (self.recorder, self.ticket);
        let quickly =
            || with_latest_track(recorder.key.load(Relaxed), |it| it.end_innermost(ticket))?;
        if ENABLED && quickly().is_none() {
            recorder.end_guard(ticket);
        }
    }
}
