//! The name of each thread and the code of each process, at the moment that is being replayed.

use std::ops::Range;
use std::rc::Rc;

use flame_symbols::{AddressSpace, Mapping};
use foldhash::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    /// A position in the modules.
    File(usize),
    /// Made at run time by this process, whose children keep its perf map.
    Jit { pid: i32 },
}

pub(super) type Mappings = AddressSpace<Code>;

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

    pub fn map(&mut self, pid: i32, addresses: Range<u64>, backing: Code, bias: u64) {
        let space = Rc::make_mut(self.mappings.entry(pid).or_default());
        let is_moved_program = matches!(
            (backing, space.only_one_under(&addresses)),
            (
                Code::Jit { .. },
                Some((
                    Mapping {
                        backing: Code::File(_),
                        ..
                    },
                    true
                ))
            )
        );
        if !addresses.is_empty() && !is_moved_program {
            space.insert(
                Mapping {
                    addresses,
                    bias,
                    backing,
                    replaced_at: 0,
                },
                0,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use flame_unwind::walk::CodeAddress;

    use super::*;

    #[test]
    fn a_mapping_replaces_what_it_overlaps_in_its_own_process_only() {
        let mut tasks = Tasks::default();
        let [old, new] = [1, 2].map(|pid| Code::Jit { pid });
        tasks.map(1, 100..200, old, 0);
        tasks.fork(2, 1);
        tasks.map(2, 120..140, new, 0);

        let found = |pid| {
            [99, 119, 120, 139, 140, 200]
                .map(|it| Some(tasks.mappings(pid).find(CodeAddress(it))?.backing))
        };
        assert!(found(1) == [None, Some(old), Some(old), Some(old), Some(old), None]);
        assert!(found(2) == [None, Some(old), Some(new), Some(new), Some(old), None]);
    }
}
