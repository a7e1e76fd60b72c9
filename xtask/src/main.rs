//! Builds, runs and tests this workspace.

fn main() {}
