//! Reading folded stacks.

use std::io::Read;

use super::columns::{is_caption, is_comment, split_number, split_weight};
use super::evidence::Evidence;
use super::frames::{Found, Frames};
use crate::formats::malformed::Malformed;
use crate::formats::{Loaded, ReadError, ReadOptions, Warning, input, thinning_note};
use crate::{LabelsId, Metric, Profile, StackId};

pub(super) fn one_column(input: &mut dyn Read, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let (mut stacks, mut numbered) = (0_u64, 0_u64);
    let profile = options.profile(vec![metric(options)]);
    let mut loaded = read(input, options, profile, "`root;…;leaf weight`", |line| {
        let (names, weight) = split_weight(line)?;
        if options.format.is_none() && is_caption(names) {
            return None;
        }
        stacks += 1;
        numbered += u64::from(split_number(names).is_some());
        Some((names, [weight]))
    })?;
    if options.format.is_none() && numbered * 10 >= stacks * 9 {
        loaded.warnings.push(Warning::TwoColumns);
    }
    Ok(loaded)
}

pub(super) fn two_columns(
    input: &mut dyn Read,
    options: &ReadOptions,
) -> Result<Loaded, ReadError> {
    let metrics = [Metric::BEFORE, Metric::AFTER].map(|name| Metric {
        name: name.into(),
        unit: metric(options).unit,
    });
    let profile = options.profile(metrics.into());
    read(
        input,
        options,
        profile,
        "`root;…;leaf before after`",
        |line| {
            let (rest, after) = split_weight(line)?;
            let (names, before) = split_weight(rest)?;
            Some((names, [before, after]))
        },
    )
}

fn metric(options: &ReadOptions) -> Metric {
    (options.folded_metric.clone()).unwrap_or_else(Metric::unstated)
}

fn read<const COLUMNS: usize>(
    input: &mut dyn Read,
    options: &ReadOptions,
    profile: Profile,
    shape: &'static str,
    mut split: impl FnMut(&str) -> Option<(&str, [f64; COLUMNS])>,
) -> Result<Loaded, ReadError> {
    let mut reader = Reader {
        profile,
        frames: Frames::default(),
        previous: String::new(),
        previous_frames: Vec::new(),
    };
    let mut malformed = Malformed::new(shape);
    let mut evidence = Evidence::new(shape, options.format.is_some());
    input::for_each_line(input, |number, line| {
        let line = line.trim_start();
        if is_comment(line) {
            let note = line.trim_start_matches("# ");
            reader.profile.thinning.include(thinning_note::parse(note));
            return Ok(());
        }
        let Some((names, weights)) = split(line) else {
            malformed.skip(number, line);
            return evidence.refuse_early(&malformed);
        };
        evidence.add_stack(number, line, names, &malformed);
        let stack = reader.stack(number, names)?;
        reader.profile.add(LabelsId::EMPTY, stack, &weights);
        Ok(())
    })?;
    evidence.judge(&malformed)?;
    malformed.finish(reader.profile)
}

struct Reader {
    profile: Profile,
    frames: Frames,
    /// Most files are sorted, so a line shares its first frames with the one before.
    previous: String,
    /// Where each frame of `previous` ends, and the stack up to there.
    previous_frames: Vec<(usize, StackId, Found)>,
}

impl Reader {
    fn stack(&mut self, number: u64, names: &str) -> Result<StackId, ReadError> {
        let shared = shared_length(names.as_bytes(), self.previous.as_bytes());
        let kept = (self.previous_frames).partition_point(|&(end, ..)| end < shared);
        self.previous_frames.truncate(kept);
        let (mut start, mut stack, mut caller) = match self.previous_frames.last() {
            Some(&(end, stack, found)) => (end + 1, stack, Some(found)),
            None => (0, StackId::EMPTY, None),
        };
        while let Some(&byte) = names.as_bytes().get(start) {
            if byte != b';' {
                let found = self
                    .frames
                    .first(&names[start..], caller, &mut self.profile);
                (stack, caller) = (self.profile.push(stack, found.frame), Some(found));
                start += found.length;
                self.previous_frames.push((start, stack, found));
                ReadError::check_depth(self.previous_frames.len(), number)?;
            }
            start += 1;
        }
        names.clone_into(&mut self.previous);
        Ok(stack)
    }
}

fn shared_length(left: &[u8], right: &[u8]) -> usize {
    const STRIDE: usize = 16;
    let strides = (left.as_chunks::<STRIDE>().0.iter()).zip(right.as_chunks::<STRIDE>().0);
    let coarse = strides.take_while(|(left, right)| left == right).count() * STRIDE;
    let bytes = left[coarse..].iter().zip(&right[coarse..]);
    coarse + bytes.take_while(|(left, right)| left == right).count()
}
