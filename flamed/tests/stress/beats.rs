//! Jobs on timers, under the daemon's default rate.

use std::process::Command;

use flame_testkit::stress::Rig;

use crate::history::Stacks;
use crate::{programs, turn};

const PACED: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../flamectl/tests/record/programs/paced.c"
);

#[test]
#[ignore = "takes a minute"]
fn equal_jobs_with_the_daemons_own_period_each_get_their_cpu_time() {
    let Some(_live) = turn(&[]) else { return };
    let rig = Rig::start(programs(), &["--window=1s"]).unwrap();
    let names = ["job1", "job2", "job3"];
    for name in names {
        let mut cc = Command::new("cc");
        cc.args(["-O2", PACED, "-o"]).arg(rig.path(name));
        assert!(cc.status().unwrap().success());
    }

    // Each works for a quarter of 1/19 s, 1,200 times.
    let work = ["timer", "52632", "1200"];
    let jobs = names.map(|name| rig.load(rig.path(name)).args(work).spawn().unwrap());
    for mut job in jobs {
        assert!(job.wait().unwrap().success());
    }

    let (stacks, _) = Stacks::of_whole_history(&rig, &[]);
    let counts = names.map(|name| stacks.samples(|stack| stack.starts_with(name)));
    eprintln!("{counts:?} samples for 300 each");
    assert!(
        counts.iter().all(|it| (200..400).contains(it)),
        "{counts:?}"
    );
}
