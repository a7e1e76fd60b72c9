//! Which functions a typed name means.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use flame_profile::lines::{Column, Listing};
use flame_profile::{FrameKind, View};
use flame_render::svg::is_named;

use crate::suggest;

/// The heaviest first. Fails, with the next step, if there is none.
pub fn of(
    mut listings: Vec<Listing>,
    wanted: &str,
    columns: &[Column<'_>],
) -> Result<Vec<Listing>> {
    let frames = columns
        .iter()
        .flat_map(|it| it.profile.frame_table().map(|frame| (it.profile, frame)));
    let code = frames.filter(|(_, frame)| frame.kind != FrameKind::Marker);
    let names = BTreeSet::from_iter(
        code.map(|(profile, frame)| View::default().frame_text(profile, frame)),
    );
    let is_whole_name = names.iter().any(|it| is_named(it, wanted));
    let is_meant = |name: &String| {
        let mut ends = name
            .match_indices(['.', ':', '/'])
            .map(|(at, _)| &name[at + 1..]);
        is_named(name, wanted) || (!is_whole_name && ends.any(|end| is_named(end, wanted)))
    };
    listings.retain(|it| it.names.iter().any(is_meant));
    let weight = |listing: &Listing| listing.weights.iter().map(|it| it.total).sum::<f64>();
    listings.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    if !listings.is_empty() {
        return Ok(listings);
    }
    if let Some(name) = names.iter().find(|it| is_meant(it)) {
        bail!(
            "no line of {name} is known; native code needs debug information, and `flamectl record` or \
             flamed's --source-lines"
        );
    }
    match &suggest::nearest(names.iter().map(String::as_str), wanted)[..] {
        [] => bail!("no sampled function is called {wanted}; `flamectl top` lists them"),
        near => bail!(
            "no sampled function is called {wanted}; did you mean {}?",
            near.join(" or ")
        ),
    }
}
