//! Refusing the flags whose answer depends on what `[shortened]` stands for.

use anyhow::{Result, bail};
use flame_profile::select::Selection;
use flame_profile::{Profile, SHORTENED};

/// A picture cuts its stacks at `bases`, as `--skip-after` does.
pub fn check(profile: &Profile, selection: &Selection, bases: &[String]) -> Result<()> {
    let Some(metric) = profile.metrics().first() else {
        return Ok(());
    };
    let mut selection = selection.clone();
    selection.skip_after.extend_from_slice(bases);
    let unknowable = selection.unknowable_weight(profile, 0);
    if unknowable > 0.0 {
        let [unknowable, all] = [unknowable, profile.total(0)].map(|it| metric.describe(it));
        bail!(
            "these flags need callers or ids that an older flamed or a report left out, as \
             {SHORTENED}, in {unknowable} of {all}; leave out the flags that choose by frames, pids \
             or threads, or choose a newer range"
        );
    }
    Ok(())
}
