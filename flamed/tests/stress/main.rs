//! The real flamed under ten times the usual load, past its budgets, and for a long time.
//!
//! Nothing here depends on speed. `cargo xtask bench stress` measures that.

mod beats;
mod budgets;
mod cases;
mod history;
mod soak;

use std::path::Path;

use flame_testkit::{Live, live};

/// The folder of flamed and flamectl.
fn programs() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_flamed")).parent().unwrap()
}

fn turn(more_programs: &[&str]) -> Option<Live> {
    let flamectl = programs().join("flamectl");
    let always = ["cc", "unshare", "nsenter", flamectl.to_str().unwrap()];
    live(&[&always, more_programs].concat())
}
