//! Tables and names of real files.

mod common;
mod damaged_files;
mod large_files;
mod on_demand;
