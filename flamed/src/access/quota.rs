//! How many of something one client, and all clients together, may hold.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tonic::Status;

use super::{Client, Scope};

/// Each kind of client has a total of its own, so that no kind can lock another out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Holder {
    Administrator(u32),
    User(u32),
    Remote(IpAddr),
}

#[derive(Debug)]
pub struct Quota {
    what: &'static str,
    for_each: usize,
    for_each_kind: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    held: HashMap<Holder, usize>,
    refusals: u64,
}

/// Given back when dropped.
#[derive(Debug)]
pub struct Permit(Arc<Quota>, Holder);

impl Quota {
    pub fn new(what: &'static str, for_each: usize, for_each_kind: usize) -> Arc<Self> {
        Arc::new(Self {
            what,
            for_each,
            for_each_kind,
            state: Mutex::default(),
        })
    }

    /// Never waits.
    pub fn take(self: &Arc<Self>, client: Client) -> Result<Permit, Status> {
        let holder = match (client, client.scope()) {
            (Client::Local { uid, .. }, Scope::Host) => Holder::Administrator(uid),
            (Client::Local { uid, .. }, Scope::Owner(_)) => Holder::User(uid),
            (Client::Remote(address), _) => Holder::Remote(address),
        };
        let mut state = self.state();
        let kind = std::mem::discriminant(&holder);
        let of_kind = (state.held.iter())
            .filter(|(other, _)| std::mem::discriminant(*other) == kind)
            .map(|(_, count)| count);
        let (limit, whose) = if state.held.get(&holder) >= Some(&self.for_each) {
            (self.for_each, "you have")
        } else if of_kind.sum::<usize>() >= self.for_each_kind {
            (self.for_each_kind, "flamed has")
        } else {
            *state.held.entry(holder).or_default() += 1;
            return Ok(Permit(self.clone(), holder));
        };
        state.refusals += 1;
        let what = self.what;
        // A client that keeps trying cannot flood the log.
        if state.refusals.is_power_of_two() {
            tracing::warn!(client = ?holder, refusals = state.refusals, "too many {what}");
        }
        Err(Status::resource_exhausted(format!(
            "{whose} {limit} {what} already, which is the limit; try again when one has ended"
        )))
    }

    pub fn what(&self) -> &'static str {
        self.what
    }

    pub fn held(&self) -> usize {
        self.state().held.values().sum()
    }

    pub fn refusals(&self) -> u64 {
        self.state().refusals
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.0.state();
        if let Some(count @ 2..) = state.held.remove(&self.1) {
            state.held.insert(self.1, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn local(uid: u32, scope: Scope) -> Client {
        let pid = None;
        Client::Local { uid, pid, scope }
    }

    #[test]
    fn users_share_a_total_that_leaves_room_for_root() {
        let quota = Quota::new("calls", 2, 3);
        let take = |uid| quota.take(local(uid, Scope::Owner(uid)));
        let mut held = vec![take(1).unwrap(), take(1).unwrap()];
        assert!(take(1).unwrap_err().message().starts_with("you have 2"));
        held.push(take(2).unwrap());
        assert!(take(3).unwrap_err().message().starts_with("flamed has 3"));
        held.push(quota.take(local(0, Scope::Host)).unwrap());
        assert_eq!((quota.held(), quota.refusals()), (4, 2));

        held.remove(0);
        held.push(take(3).unwrap());
        held.clear();
        assert!(quota.state().held.is_empty());
    }
}
