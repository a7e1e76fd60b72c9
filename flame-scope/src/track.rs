//! The scopes that one thread has open in one recorder. This is all that a repeated scope touches,
//! so it is one block of memory with no pointer to follow and no lock.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::clock;
use crate::ledger::{Ledger, MAX_NODES};
use crate::tree::{NodeId, ROOT};

const MAX_DEPTH: usize = 1024;
const SHORTCUT_BITS: u32 = 11;
const NODES: u64 = MAX_NODES as u64;

/// An open scope: `step * NODES + outer`, where `outer` runs again when it ends. A guard's is unique
/// through the step that began it; that of `begin!` has step 0.
pub(crate) type Ticket = u64;
/// Of a guard that has no scope to end.
pub(crate) const NO_TICKET: Ticket = Ticket::MAX;

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedBy {
    Guard,
    Call,
}

/// Only its own thread writes to it. All zeros is an empty one.
pub(crate) struct Track {
    pub ledger: Ledger,
    pub mismatches: AtomicU64,
    pub merged_scopes: AtomicU64,
    /// Past `MAX_DEPTH` it counts calls of `begin!`, so that their ends still match.
    depth: AtomicUsize,
    open: [AtomicU64; MAX_DEPTH],
    shortcuts: [[Shortcut; 2]; 1 << (SHORTCUT_BITS - 1)],
}

/// Leads from a parent and a static name to the child.
struct Shortcut {
    address: AtomicUsize,
    /// `(length * NODES + parent) * NODES + child`
    rest: AtomicU64,
}

impl Track {
    pub fn new() -> Box<Self> {
        // SAFETY: every field is made of atomic integers, for which zero is valid.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth.load(Relaxed)
    }

    /// Begins a scope whose static name has been seen in this place before.
    #[inline(always)]
    pub fn begin_again(&self, name: &str, ended_by: EndedBy) -> Option<Ticket> {
        // Reading the clock waits for all that came before it, but not for what follows.
        let now = clock::now();
        let outer = self.ledger.running();
        let (shortcuts, key) = self.shortcuts_for(outer, name);
        let node = shortcuts.iter().find_map(|shortcut| {
            let child = shortcut.rest.load(Relaxed) ^ key;
            (child < NODES && shortcut.address.load(Relaxed) == name.as_ptr().addr())
                .then_some(child as NodeId)
        })?;
        self.push(outer, node, ended_by, now)
    }

    /// `None` if the stack is too deep.
    pub fn begin(&self, outer: NodeId, node: NodeId, ended_by: EndedBy) -> Option<Ticket> {
        self.push(outer, node, ended_by, clock::now())
    }

    #[inline(always)]
    fn push(&self, outer: NodeId, node: NodeId, ended_by: EndedBy, now: i64) -> Option<Ticket> {
        let depth = self.depth();
        let place = self.open.get(depth)?;
        self.depth.store(depth + 1, Relaxed);
        let step = self.ledger.switch_to(node, now);
        let ticket = step * NODES * u64::from(ended_by == EndedBy::Guard) + outer as u64;
        place.store(ticket, Relaxed);
        Some(ticket)
    }

    /// Whether the stack is too deep for one more scope, which is then counted as merged.
    pub fn skips(&self, ended_by: EndedBy) -> bool {
        let is_full = self.depth() >= MAX_DEPTH;
        if is_full {
            self.merged_scopes.fetch_add(1, Relaxed);
            (self.depth).fetch_add(usize::from(ended_by == EndedBy::Call), Relaxed);
        }
        is_full
    }

    /// `name` must be static.
    pub fn add_shortcut(&self, parent: NodeId, name: &str, child: NodeId) {
        let ([first, second], key) = self.shortcuts_for(parent, name);
        let older_address = first.address.swap(name.as_ptr().addr(), Relaxed);
        let older_rest = first.rest.swap(key + child as u64, Relaxed);
        second.address.store(older_address, Relaxed);
        second.rest.store(older_rest, Relaxed);
    }

    /// Ends a guard's scope, if that is the innermost.
    #[inline(always)]
    pub fn end_innermost(&self, ticket: Ticket) -> Option<()> {
        let now = clock::now();
        let (depth, _) = self.innermost().filter(|it| it.1 == ticket)?;
        self.end(depth, ticket, now);
        Some(())
    }

    #[inline(always)]
    pub fn end_call(&self) {
        let now = clock::now();
        match self.innermost() {
            Some((depth, ticket)) if ticket < NODES => self.end(depth, ticket, now),
            _ => self.end_nothing(),
        }
    }

    pub fn end_thread(&self) {
        if self.depth() > 0 {
            self.mismatches.fetch_add(self.depth() as u64, Relaxed);
            self.end(0, ROOT as Ticket, clock::now());
        }
    }

    #[inline(always)]
    fn innermost(&self) -> Option<(usize, Ticket)> {
        let depth = self.depth().wrapping_sub(1);
        Some((depth, self.open.get(depth)?.load(Relaxed)))
    }

    #[inline(always)]
    fn end(&self, depth: usize, ticket: Ticket, now: i64) {
        self.depth.store(depth, Relaxed);
        self.ledger.switch_to((ticket % NODES) as NodeId, now);
    }

    /// No scope outlives the one that it began in. If this one is gone, that rule has ended it.
    pub fn end_guard(&self, ticket: Ticket) {
        let mut open = self.open.iter().take(self.depth());
        if let Some(depth) = open.rposition(|it| it.load(Relaxed) == ticket) {
            (self.mismatches).fetch_add((self.depth() - 1 - depth) as u64, Relaxed);
            self.end(depth, ticket, clock::now());
        }
    }

    #[cold]
    fn end_nothing(&self) {
        if self.depth() > MAX_DEPTH {
            self.depth.fetch_sub(1, Relaxed);
        } else {
            self.mismatches.fetch_add(1, Relaxed);
        }
    }

    /// The two places where a shortcut may be, and its `rest` without the child.
    #[inline(always)]
    fn shortcuts_for(&self, parent: NodeId, name: &str) -> (&[Shortcut; 2], u64) {
        let key = (name.len() as u64 * NODES + parent as u64) * NODES;
        let hash = (key ^ name.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (
            &self.shortcuts[(hash >> (65 - SHORTCUT_BITS)) as usize],
            key,
        )
    }
}
