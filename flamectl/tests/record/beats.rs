//! Work whose period is the sampler's own. A timer that kept step with it would see all of it or
//! none, and each bound here is at least six standard deviations of chance.

use crate::lab::Lab;
use crate::recording::{Recording, assert_near};

const SAMPLERS: [&str; 2] = ["--sampler=ebpf", "--sampler=perf"];

fn record(lab: &Lab, flags: &[&str], work: [&str; 3]) -> Recording {
    lab.record(&[flags, &["--no-inline", "--", "./paced"], &work].concat())
}

#[test]
fn a_job_on_a_timer_gets_its_cpu_time_times_the_rate() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("paced", &[]);

    for sampler in SAMPLERS {
        // 4 ms is also the scheduler's tick in most kernels.
        let recording = record(&lab, &[sampler, "-F250"], ["timer", "4000", "1100"]);

        assert_near(sampler, recording.count_with("timer;first"), 275, 50.0);
    }
}

#[test]
fn each_half_of_a_loop_gets_half_of_the_samples() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("paced", &[]);

    for sampler in SAMPLERS {
        let recording = record(&lab, &[sampler, "-F1000"], ["halves", "1000", "2000"]);

        for half in ["halves;first", "halves;second"] {
            assert_near(sampler, recording.count_with(half), 1000, 25.0);
        }
    }
}

#[test]
fn events_that_alternate_are_sampled_alike_at_an_even_period() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("paced", &[]);

    for sampler in SAMPLERS {
        let flags = [sampler, "--event=page-faults", "--period=100"];
        let recording = record(&lab, &flags, ["pages", "0", "40000"]);

        // A burst can overflow a buffer, or spend the budget for copies of stacks.
        let [first, second] = ["first_page", "second_page"].map(|it| recording.count_with(it));
        assert!(first + second > 40_000, "{}", recording.stderr);
        assert_near(sampler, first, (first + second) / 2, 40.0);
    }
}

#[test]
fn threads_and_processes_that_live_for_less_than_a_period_get_their_share() {
    let Some(lab) = Lab::open(&["unshare"]) else {
        return;
    };
    lab.build("paced", &[]);
    lab.build("split", &[]);

    for sampler in SAMPLERS {
        for (hz, work, expected, percent) in [
            (1000, "threads 400 3000", 1200, 18.0),
            (1000, "children 800 1500", 1200, 18.0),
            (100, "children 8000 320", 256, 38.0),
        ] {
            let recording = lab.record_in_namespace(&format!(
                "nice -n 19 ./split 60 & $RECORD {sampler} -F{hz} --no-inline -- ./paced {work}; exit"
            ));

            assert_near(sampler, recording.count_with("first"), expected, percent);
            assert_eq!(recording.count_with("round_of_work"), 0);
        }
    }
}
