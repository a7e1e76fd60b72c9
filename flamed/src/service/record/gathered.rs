//! What a recording has gathered for its client.

use std::collections::BTreeSet;
use std::time::Duration;

use flame_profile::SampleStats;
use flame_profile::{FrameKind, Metric, Profile, TRUNCATED};
use flame_proto::v1::RecordSummary;
use flame_sampler::{Batch, Options};

use crate::access::View;
use crate::service::unread;

/// Rows, steps and nodes of the stack tree together, each of which takes about 30 bytes.
const MOST_ENTRIES: usize = 2_000_000;
const MOST_NOTICES: usize = 16;

pub struct Gathered {
    pub profile: Profile,
    pub stats: SampleStats,
    pub time_limit_reached: Option<Duration>,
    view: Option<View>,
    has_dropped_times: bool,
    /// Of the runtimes that cannot be read.
    notices: BTreeSet<String>,
}

impl Gathered {
    pub fn new(view: Option<View>, options: &Options) -> Self {
        let mut profile = Profile::new(options.mode.metrics());
        if options.keep_order {
            profile.keep_order();
        }
        Self {
            profile,
            stats: SampleStats::default(),
            time_limit_reached: None,
            view,
            has_dropped_times: false,
            notices: BTreeSet::new(),
        }
    }

    pub fn learn_new_pids(&mut self) {
        self.view.iter_mut().for_each(View::learn_new_pids);
    }

    pub fn add(
        &mut self,
        Batch {
            profile,
            stats,
            unread,
            ..
        }: Batch,
    ) {
        let unread = unread::shown(&unread, self.view.as_ref());
        let room = MOST_NOTICES.saturating_sub(self.notices.len());
        self.notices
            .extend(unread.iter().take(room).map(ToString::to_string));
        if let Some(view) = &self.view {
            let own = view.redact(&profile);
            self.stats += recount(&own, stats);
            self.profile.merge(&own);
        } else {
            self.stats += stats;
            self.profile.merge(&profile);
        }
        if self.profile.keeps_order() && self.is_full() {
            let mut sums = Profile::new(self.profile.metrics().to_vec());
            sums.merge(&self.profile);
            (self.profile, self.has_dropped_times) = (sums, true);
        }
    }

    pub fn is_full(&self) -> bool {
        // The newest stack has the highest id.
        let stacks = self.profile.rows().map(|row| row.stack.index()).max();
        stacks.unwrap_or(0) + self.profile.steps().count() > MOST_ENTRIES
    }

    pub fn summary(&self) -> RecordSummary {
        let too_long = self.time_limit_reached.map(|limit| {
            let limit = humantime::format_duration(limit);
            format!("sampling ended at flamed's limit of {limit} (--record-max-duration)")
        });
        let too_large = self.is_full().then(|| {
            "sampling ended early, as the profile reached flamed's limit on size; lower --hz".into()
        });
        let too_many_steps = self.has_dropped_times.then(|| {
            "the samples count without their times, as those passed flamed's limit on size; record \
             for less long to see them in order"
                .into()
        });
        RecordSummary {
            stats: Some(self.stats),
            warnings: [too_long, too_large, too_many_steps]
                .into_iter()
                .flatten()
                .chain(self.notices.iter().cloned())
                .collect(),
        }
    }
}

/// The counters of a user's own part. A lost sample has no owner, so all losses are passed on.
fn recount(own: &Profile, all: SampleStats) -> SampleStats {
    let mut stats = SampleStats {
        lost_samples: all.lost_samples,
        stacks_dropped: all.stacks_dropped,
        lost_events: all.lost_events,
        ..SampleStats::default()
    };
    // The modes without that column count their events in the second.
    let column = own.metric_index(Metric::SAMPLES).unwrap_or(1);
    for row in own.rows() {
        // A wait that began before the batch has weight, but is in no count of waits.
        let has_weight = row.values.iter().any(|value| *value > 0.0);
        let samples = (row.values[column] as u64).max(has_weight.into());
        let (mut is_whole, mut named, mut hides_program) = (true, 0, false);
        for frame in own.frames_leaf_first(row.stack).map(|id| own.frame(id)) {
            let name = own.name(frame.function);
            if frame.kind == FrameKind::Marker {
                is_whole &= name != TRUNCATED;
            } else if !frame.inlined {
                let is_unnamed = name.starts_with('[');
                stats.frames += samples;
                named += u64::from(!is_unnamed);
                hides_program |= is_unnamed && frame.kind != FrameKind::Native;
            }
        }
        stats.named_frames += samples * named * u64::from(!hides_program);
        stats.samples += samples;
        stats.whole_stacks += samples * u64::from(is_whole);
    }
    stats
}

#[cfg(test)]
mod tests {
    use flame_profile::{LabelsId, StackId};
    use flame_sampler::Target;

    use super::*;

    #[test]
    fn too_many_steps_cost_their_times_and_not_the_recording() {
        let mut options = Options::new(Target::All, 999);
        options.keep_order = true;
        let mut take = Gathered::new(None, &options);
        for _ in 0..MOST_ENTRIES {
            take.profile.add(LabelsId::EMPTY, StackId::EMPTY, &[1.0]);
        }
        let mut profile = Profile::new(options.mode.metrics());
        profile.add(LabelsId::EMPTY, StackId::EMPTY, &[1.0]);

        take.add(Batch {
            surveyed: Vec::new(),
            unread: Vec::new(),
            profile,
            stats: SampleStats::default(),
        });

        assert!(!take.is_full() && !take.profile.keeps_order());
        assert_eq!(take.profile.total(0), (MOST_ENTRIES + 1) as f64);
        let warnings = take.summary().warnings;
        assert!(matches!(&warnings[..], [it] if it.contains("without their times")));
    }
}
