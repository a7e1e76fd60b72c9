//! Times a small job on two threads. With an argument it writes that file, and a flame chart beside
//! it; without one, a file named after the time.
//!
//! ```sh
//! cargo run --example scopes -- job.folded
//! flamectl flamegraph --unit us job.folded -o job.svg
//! ```

use std::path::Path;
use std::thread::{self, sleep};
use std::time::Duration;

use flame_scope::{begin, end, scope};

fn fetch(table: &str) {
    scope!("fetch {table}");
    sleep(Duration::from_millis(10));
}

fn render() {
    scope!();
    sleep(Duration::from_millis(30));
}

fn main() -> std::io::Result<()> {
    begin!("job");
    let loader = thread::Builder::new().name("loader".into());
    let loader = loader.spawn(|| fetch("orders"))?;
    fetch("users");
    render();
    loader.join().expect("the loader does not panic");
    end!();

    let snapshot = flame_scope::snapshot();
    eprintln!("{}", snapshot.losses());
    if let Some(path) = std::env::args_os().nth(1) {
        snapshot.dump_to(&path)?;
        let chart = Path::new(&path).with_extension("chart.folded");
        snapshot.in_time_order().dump_to(chart)?;
    } else if let Some(path) = snapshot.dump()? {
        println!("{}", path.display());
    }
    Ok(())
}
