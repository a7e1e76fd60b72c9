//! The name of each thread and the code of each process, at the moment that is being replayed.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    /// `bias` is an address minus its file offset.
    File { module: usize, bias: u64 },
    /// Made at run time by this process, whose children keep its perf map.
    Jit { pid: i32 },
}

/// Ascending and disjoint.
#[derive(Clone, Default)]
pub(super) struct Mappings(Vec<(Range<u64>, Code)>);

impl Mappings {
    pub fn find(&self, address: u64) -> Option<Code> {
        let (addresses, code) = self
            .0
            .get(self.0.partition_point(|it| it.0.end <= address))?;
        addresses.contains(&address).then_some(*code)
    }

    /// There is no record of `munmap`, so a mapping stays until another overlaps it.
    fn insert(&mut self, new: Range<u64>, code: Code) {
        let first = self.0.partition_point(|it| it.0.end <= new.start);
        let last = self.0.partition_point(|it| it.0.start < new.end);
        let overlapped = &self.0[first..last];
        let before = overlapped
            .first()
            .map(|(old, code)| (old.start..new.start, *code));
        let after = overlapped
            .last()
            .map(|(old, code)| (new.end..old.end, *code));
        let parts = [before, Some((new, code)), after].into_iter().flatten();
        self.0
            .splice(first..last, parts.filter(|it| !it.0.is_empty()));
    }
}

#[derive(Default)]
pub(super) struct Tasks {
    /// By thread id. A thread is still sampled after its record of exit, so none is removed.
    names: HashMap<i32, Rc<str>>,
    /// By process id. A child shares its parent's until one of them maps more.
    mappings: HashMap<i32, Rc<Mappings>>,
    none: Mappings,
}

impl Tasks {
    pub fn name(&self, tid: i32) -> Rc<str> {
        match self.names.get(&tid) {
            Some(name) => Rc::clone(name),
            None if tid == 0 => "swapper".into(),
            None => format!(":{tid}").into(),
        }
    }

    pub fn mappings(&self, pid: i32) -> &Mappings {
        self.mappings.get(&pid).map_or(&self.none, |it| it)
    }

    pub fn rename(&mut self, tid: i32, name: &str) {
        self.names.insert(tid, name.into());
    }

    pub fn start_thread(&mut self, tid: i32, parent: i32) {
        match self.names.get(&parent) {
            Some(name) => self.names.insert(tid, Rc::clone(name)),
            None => self.names.remove(&tid),
        };
    }

    pub fn fork(&mut self, pid: i32, parent: i32) {
        let inherited = self.mappings.get(&parent).cloned().unwrap_or_default();
        self.mappings.insert(pid, inherited);
    }

    pub fn exec(&mut self, pid: i32) {
        self.mappings.remove(&pid);
    }

    pub fn map(&mut self, pid: i32, addresses: Range<u64>, code: Code) {
        if !addresses.is_empty() {
            Rc::make_mut(self.mappings.entry(pid).or_default()).insert(addresses, code);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_replaces_what_it_overlaps_in_its_own_process_only() {
        let mut tasks = Tasks::default();
        let [old, new] = [1, 2].map(|pid| Code::Jit { pid });
        tasks.map(1, 100..200, old);
        tasks.fork(2, 1);
        tasks.map(2, 120..140, new);

        let found = |pid| [99, 119, 120, 139, 140, 200].map(|it| tasks.mappings(pid).find(it));
        assert!(found(1) == [None, Some(old), Some(old), Some(old), Some(old), None]);
        assert!(found(2) == [None, Some(old), Some(new), Some(new), Some(old), None]);
    }
}
