//! How many samples a given CPU time must bring.

use std::fs;
use std::ops::RangeInclusive;

/// In a virtual machine the sampling clock runs on while the hypervisor has taken the CPU away,
/// and a task's CPU time does not. This watches how much is taken, to allow for that much more.
pub struct Ticks {
    hz: f64,
    at_start: HostTime,
}

impl Ticks {
    /// Starts to watch, for sampling at `hz`.
    pub fn watch(hz: u32) -> Self {
        Self {
            hz: hz.into(),
            at_start: HostTime::read(),
        }
    }

    /// Panics unless `samples` is within `percent` of what `cpu_seconds` must bring.
    #[track_caller]
    pub fn assert_near(&self, samples: u64, cpu_seconds: f64, percent: f64) {
        self.assert_between(samples, cpu_seconds..=cpu_seconds, percent);
    }

    /// The same for a time that is known only to lie between two.
    #[track_caller]
    pub fn assert_between(&self, samples: u64, seconds: RangeInclusive<f64>, percent: f64) {
        let now = HostTime::read();
        let stolen = 100.0 * (now.stolen - self.at_start.stolen) / (now.busy - self.at_start.busy);
        let [fewest, most] = [seconds.start(), seconds.end()].map(|it| it * self.hz);
        let [over_fewest, over_most] = [fewest, most].map(|it| 100.0 * (samples as f64 / it - 1.0));
        let report = format!(
            "{samples} samples for {fewest:.0} to {most:.0} expected: {over_fewest:+.2}% and \
             {over_most:+.2}%, with {stolen:.2}% stolen"
        );
        println!("{report}");
        assert!(
            over_fewest >= -percent && over_most <= percent + stolen,
            "{report}"
        );
    }
}

struct HostTime {
    busy: f64,
    stolen: f64,
}

impl HostTime {
    fn read() -> Self {
        let stat = fs::read_to_string("/proc/stat").expect("/proc is mounted");
        let columns = stat.split_whitespace().skip(1);
        let times = Vec::from_iter(columns.map_while(|it| it.parse::<f64>().ok()));
        let [user, nice, system, _idle, _iowait, irq, softirq, stolen, ..] = times[..] else {
            panic!("/proc/stat starts with the times of all CPUs");
        };
        Self {
            busy: user + nice + system + irq + softirq,
            stolen,
        }
    }
}
