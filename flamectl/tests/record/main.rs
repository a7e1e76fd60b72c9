//! `flamectl record` on the real kernel and real programs.
#![cfg(feature = "record")]

mod accuracy;
mod lab;
mod real_programs;
mod recording;
mod refusals;
mod targets;
