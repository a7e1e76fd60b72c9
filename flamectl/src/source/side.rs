//! The filters that only one side of a comparison has.

use anyhow::{Result, bail};
use flame_profile::select::LabelFilter;

use crate::usage::Usage;
use crate::view::parse_label;

/// `K=V` or `K!=V`.
#[derive(Clone, PartialEq)]
pub struct SideFilter {
    pub label: LabelFilter,
    pub is_negated: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters and frames")]
pub struct SideArgs {
    /// Keep in A only what has this label, or with K!=V what lacks it
    #[arg(long = "before", value_name = "K=V", value_parser = parse)]
    only_before: Vec<SideFilter>,
    /// The same for B. Given one range and one of these flags, the other side is all the rest
    #[arg(long = "after", value_name = "K=V", value_parser = parse)]
    only_after: Vec<SideFilter>,
}

impl SideArgs {
    /// The filters before and after.
    pub fn filters(self, has_one_range: bool) -> Result<[Vec<SideFilter>; 2]> {
        let sides = [self.only_before, self.only_after];
        Ok(match &sides {
            _ if !has_one_range || sides.iter().all(Vec::is_empty) => sides,
            [before, after] if before.is_empty() => [the_rest(after)?, after.clone()],
            [before, after] if after.is_empty() => [before.clone(), the_rest(before)?],
            _ => sides,
        })
    }
}

fn the_rest(filters: &[SideFilter]) -> Result<Vec<SideFilter>> {
    let kind = |it: &SideFilter| (it.label.key.clone(), it.is_negated);
    if filters.iter().any(|it| kind(it) != kind(&filters[0])) {
        bail!(Usage(
            "no filter keeps the rest of several labels; give both --before and --after".into()
        ));
    }
    let negated = filters.iter().map(|it| SideFilter {
        label: it.label.clone(),
        is_negated: !it.is_negated,
    });
    Ok(negated.collect())
}

fn parse(text: &str) -> Result<SideFilter, &'static str> {
    const EXPECTED: &str = "expected KEY=VALUE or KEY!=VALUE, such as track=canary";
    let mut label = parse_label(text).map_err(|_| EXPECTED)?;
    let is_negated = label.key.ends_with('!');
    label
        .key
        .truncate(label.key.len() - usize::from(is_negated));
    match label.key.is_empty() {
        true => Err(EXPECTED),
        false => Ok(SideFilter { label, is_negated }),
    }
}
