//! Making many rows few. Totals stay exact, and so do each function's self weight and the total
//! weight of each common call.

use flame_profile::{RARE_CALL, rare_function};

use std::time::Duration;

use super::{sum::Sum, tables::Tables};

/// A stack with less than this share of the time gives up its rare callers.
const RARE_STACK: f64 = 1.0 / 4096.0;

/// A thread with less than this share of the time is summed with others of its process name.
const MINOR_THREAD: f64 = 1.0 / 256.0;

/// What is left of a stack. The number is that of the stack of its common callers.
pub enum Kept {
    All,
    CallersAndLeaf(u32),
    Callers(u32),
}

/// What is rare in one sum.
pub struct Rarity {
    /// By stack, the innermost of it and its callers that is a common call.
    common_part: Vec<u32>,
    is_common_stack: Vec<bool>,
    /// By name. Empty unless rare functions are given up.
    is_rare_function: Vec<bool>,
    /// By label set.
    is_minor: Vec<bool>,
}

impl Rarity {
    pub fn of(tables: &Tables, sum: &Sum) -> Self {
        let total: f64 = sum.rows().map(|row| row.time_ns as f64).sum();
        let mut of_sets = vec![0.0; tables.label_sets.len()];
        // The shares of each stack alone, and with its callees.
        let mut shares = vec![[0f32; 2]; tables.stacks.len()];
        for row in sum.rows() {
            let share = row.time_ns as f64 / total;
            of_sets[row.labels as usize] += share;
            shares[row.stack as usize] = shares[row.stack as usize].map(|sum| sum + share as f32);
        }
        for (stack, &(callers, _)) in tables.stacks.iter().enumerate().skip(1).rev() {
            shares[callers as usize][1] += shares[stack][1];
        }
        let mut common_part = vec![0; tables.stacks.len()];
        for (stack, &(callers, _)) in tables.stacks.iter().enumerate().skip(1) {
            let is_common = f64::from(shares[stack][1]) >= RARE_CALL;
            common_part[stack] = if is_common {
                stack as u32
            } else {
                common_part[callers as usize]
            };
        }
        let is_common_stack = shares
            .iter()
            .map(|[own, _]| f64::from(*own) >= RARE_STACK)
            .collect();
        let is_minor = of_sets
            .into_iter()
            .map(|share| share < MINOR_THREAD)
            .collect();
        Self {
            common_part,
            is_common_stack,
            is_minor,
            is_rare_function: Vec::new(),
        }
    }

    /// Also gives up all pids and threads, and the functions that are rare in so much time.
    pub fn in_overview(mut self, tables: &Tables, sum: &Sum, sampled: Duration) -> Self {
        let mut cores = vec![0.0; tables.names.len()];
        for row in sum.rows() {
            cores[function(tables, row.stack)] += row.time_ns as f64 / sampled.as_nanos() as f64;
        }
        self.is_minor.fill(true);
        let least = rare_function(cores.iter().sum());
        self.is_rare_function = cores.into_iter().map(|cores| cores < least).collect();
        self
    }

    pub fn kept(&self, tables: &Tables, stack: u32) -> Kept {
        let outer = self.common_part[stack as usize];
        if outer == stack || self.is_common_stack[stack as usize] {
            Kept::All
        } else if self.is_rare_function.get(function(tables, stack)) == Some(&true) {
            Kept::Callers(outer)
        } else if outer == tables.stacks[stack as usize].0 {
            Kept::All
        } else {
            Kept::CallersAndLeaf(outer)
        }
    }

    /// Whether a label set loses its pid and thread.
    pub fn is_minor(&self, set: u32) -> bool {
        self.is_minor[set as usize]
    }
}

/// The number of the name of a stack's innermost function.
fn function(tables: &Tables, stack: u32) -> usize {
    let frame = tables.frames.get(tables.stacks[stack as usize].1 as usize);
    frame.map_or(0, |frame| frame.function as usize)
}
