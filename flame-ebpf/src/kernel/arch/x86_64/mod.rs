//! x86-64.

pub mod registers;
