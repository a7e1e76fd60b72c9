//! Records, draws and compares profiles, and queries flamed.

fn main() {}
