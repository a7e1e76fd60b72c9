//! Finding the name of the class that owns a method.
//!
//! Until 3.2 that is one of the class's instance variables, which are searched from the last, one a
//! turn. Its id is not exported, but is that of the first variable of `Object`.

use bytemuck::{Pod, Zeroable};
use flame_unwind::walk::Memory;

use super::layout::{Offsets, RUBY_3_1, RUBY_3_2};
use super::objects::{CLASS, MODULE, TYPE};
use crate::layout::field;

/// In 3.1, the way from a class to its `st_table` of variables, and the fields of that.
const CLASS_EXTENSION: u32 = 24;
const EXTENSION_VARIABLES: u32 = 8;
const TABLE_END: u32 = 40;
const TABLE_ENTRIES: u32 = 48;
const ENTRY_BYTES: u64 = 24;
/// In 3.2, a class's array of variables, and the fields of the shape that added each.
const CLASS_VARIABLES: u32 = 32;
const SHAPE_BYTES: u64 = 32;
const SHAPE_ID: u32 = 8;
const SHAPE_COUNT: u32 = 16;
const SHAPE_PARENT: u32 = 28;

/// Far more than a class of Rails has.
const MAX_VARIABLES: u64 = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ClassName {
    /// 1 once the owner has proved to be the singleton of `class`.
    pub is_singleton: u64,
    class: u64,
    /// That of the variable which holds the name; 0 until it is found.
    path_id: u64,
    /// How many variables of one class have been passed, and in 3.2 the shape of the next.
    passed: u64,
    shape: u64,
}

/// An instance variable.
struct Variable {
    id: u64,
    value: u64,
    is_first: bool,
}

impl ClassName {
    #[inline(always)]
    pub fn enter_process(&mut self) {
        self.path_id = 0;
    }

    #[inline(always)]
    pub fn begin(&mut self, owner: u64) {
        (self.class, self.is_singleton, self.passed) = (owner, 0, 0);
    }

    /// Takes one turn. The last gives the string, or 0.
    #[inline(always)]
    pub fn turn(
        &mut self,
        version: u32,
        at: &Offsets,
        base: u64,
        memory: &impl Memory,
    ) -> Option<u64> {
        let flags = field(memory, self.class, 0_u32);
        let is_singleton = flags & TYPE == CLASS && flags & u64::from(at.fields.is_singleton) != 0;
        if !matches!(flags & TYPE, CLASS | MODULE) || (is_singleton && self.is_singleton != 0) {
            return Some(0);
        }
        let found = if version > RUBY_3_2 {
            let (path, attached) = (at.fields.class_path, at.fields.class_attached);
            field(
                memory,
                self.class,
                if is_singleton { attached } else { path },
            )
        } else {
            let (class, wanted) = match self.path_id {
                0 => (field(memory, base, at.object_class), u64::MAX),
                _ if is_singleton => (self.class, at.fields.attached_id.into()),
                path_id => (self.class, path_id),
            };
            let variable = self.next_variable(version, at, base, memory, class);
            if variable.id != wanted && !variable.is_first {
                return None;
            }
            self.passed = 0;
            if self.path_id == 0 {
                self.path_id = variable.id.max(1);
                return None;
            }
            if variable.id == wanted {
                variable.value
            } else {
                0
            }
        };
        if !is_singleton {
            return Some(found);
        }
        (self.class, self.is_singleton) = (found, 1);
        None
    }

    #[inline(always)]
    fn next_variable(
        &mut self,
        version: u32,
        at: &Offsets,
        base: u64,
        memory: &impl Memory,
        class: u64,
    ) -> Variable {
        self.passed += 1;
        let (id, value, index);
        if version == RUBY_3_1 {
            let table = field(
                memory,
                field(memory, class, CLASS_EXTENSION),
                EXTENSION_VARIABLES,
            );
            index = field(memory, table, TABLE_END).saturating_sub(self.passed);
            let entry =
                field(memory, table, TABLE_ENTRIES).wrapping_add(index.wrapping_mul(ENTRY_BYTES));
            (id, value) = (field(memory, entry, 8_u32), field(memory, entry, 16_u32));
        } else {
            if self.passed == 1 {
                self.shape = field(memory, class, 0_u32) >> 32;
            }
            let shapes = field(memory, field(memory, base, at.vm), at.fields.vm_shapes);
            let shape = shapes.wrapping_add(self.shape.wrapping_mul(SHAPE_BYTES));
            self.shape = field(memory, shape, SHAPE_PARENT) as u32 as u64;
            index = (field(memory, shape, SHAPE_COUNT) as u32 as u64).saturating_sub(1);
            id = field(memory, shape, SHAPE_ID);
            value = field(memory, field(memory, class, CLASS_VARIABLES), index * 8);
        }
        Variable {
            id,
            value,
            // The shape that freezes a class adds no variable, and its id has all of these flags.
            is_first: (index == 0 && id & 0xe != 0xe) || self.passed >= MAX_VARIABLES,
        }
    }
}
