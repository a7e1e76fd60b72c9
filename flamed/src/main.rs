//! An always-on profiler for Linux.

fn main() {}
