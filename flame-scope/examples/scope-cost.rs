//! What a scope costs, for `cargo xtask bench scope`. It fails if a target is missed.
//!
//! Each round times every case once, for less than a time slice. A case is compared with its
//! baseline of the same round, and the median round counts, so that noise hits both alike.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use flame_scope::{ENABLED, Recorder, begin, end, scope};

const ROUNDS: usize = 2001;
const SCOPES_PER_ROUND: u32 = 2000;
const MAX_NANOSECONDS_OVER_CLOCKS: f64 = 15.0;
/// Less than any one instruction takes.
const MAX_NANOSECONDS_WHEN_OFF: f64 = 0.1;

static SEPARATE: Recorder = Recorder::new();

struct Case {
    name: &'static str,
    /// Makes four scopes.
    run: fn(),
    has_target: bool,
}

macro_rules! four_times {
    ($body:block) => {{ $body $body $body $body }};
}

fn baseline() {
    four_times!({
        if ENABLED {
            black_box(Instant::now());
            black_box(Instant::now());
        }
    });
}

fn cases() -> Vec<Case> {
    let case = |name, has_target, run| Case {
        name,
        run,
        has_target,
    };
    vec![
        case("scope!()", true, || {
            four_times!({
                scope!();
            });
        }),
        case("four names, nested and in turn", true, || {
            scope!("request");
            {
                scope!("parse");
                scope!("token");
            }
            scope!("reply");
        }),
        case("begin!() and end!()", true, || {
            four_times!({
                begin!("step");
                end!();
            });
        }),
        case("in a separate recorder", true, || {
            four_times!({
                scope!(in SEPARATE, "step");
            });
        }),
        case("a name in a variable", !ENABLED, || {
            four_times!({
                scope!(black_box("users"));
            });
        }),
        case("a formatted name", !ENABLED, || {
            four_times!({
                scope!("shard {}", black_box(7));
            });
        }),
    ]
}

#[inline(never)]
fn nanoseconds_per_scope(run: fn()) -> f64 {
    let start = Instant::now();
    for _ in 0..SCOPES_PER_ROUND / 4 {
        black_box(run)();
    }
    start.elapsed().as_nanos() as f64 / f64::from(SCOPES_PER_ROUND)
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() -> ExitCode {
    let (peer, limit) = match ENABLED {
        true => ("two Instant::now()", MAX_NANOSECONDS_OVER_CLOCKS),
        false => ("no scope", MAX_NANOSECONDS_WHEN_OFF),
    };
    let cases = cases();
    let mut rounds = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        for (case, pairs) in cases.iter().zip(&mut rounds) {
            pairs.push([baseline, case.run].map(nanoseconds_per_scope));
        }
    }
    println!(
        "{:32} {:>7} {peer:>19} {:>7}",
        "ns for each", "scope", "over"
    );
    let mut status = ExitCode::SUCCESS;
    for (case, pairs) in cases.iter().zip(&rounds) {
        let [peer, own] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])));
        let over = median(pairs.iter().map(|[peer, own]| own - peer));
        print!("{:32} {own:7.2} {peer:19.2} {over:+7.2}", case.name);
        if case.has_target && over > limit {
            print!("  misses the target of +{limit}");
            status = ExitCode::FAILURE;
        }
        println!();
    }
    status
}
