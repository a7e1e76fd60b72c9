//! Telling a change from noise.

mod noise;
mod series;
mod thinning;
mod variation;

pub(crate) use noise::{Exposure, Noise, threshold};
pub(crate) use series::{Series, idle_points};
pub(crate) use thinning::{Blur, Sum, Thinned, closest};
pub(crate) use variation::{FEWEST_SLICES, Point, Variation};
