//! The kernel's perf records, from a ring or from a file.

mod fields;
mod record;
mod sample;

pub use fields::Fields;
pub use linux_perf_event_reader as abi;
pub use record::{attributes, parse_record};
pub use sample::{Chain, Sample, SampleLayout, UserState};
