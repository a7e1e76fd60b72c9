//! The profile model and its file formats.
//!
//! ```
//! use flame_profile::{View, formats, top};
//!
//! let folded = "main;parse 3\nmain;render 1\n";
//! let profile = formats::read(folded.as_bytes(), &Default::default())?.profile;
//! assert_eq!(top(&profile, &View::default())[0].function, "parse");
//! # Ok::<(), formats::ReadError>(())
//! ```

pub mod formats;
pub mod lines;
mod measure;
pub mod memory_marker;
mod model;
mod quantity;
pub mod select;
mod slice;
mod stats;
pub mod text;
pub mod thin;
mod top;
pub mod tree;
mod view;
mod wait_reason;

pub use measure::Measure;
pub use model::{
    BUILD_DIGEST_BYTES, Frame, FrameId, FrameKind, LabelsId, Metric, NameId, Profile, RARE_CALL,
    Row, SHORTENED, StackCopies, StackId, Step, TRUNCATED, Unit, WAITING_FRAME, label,
};
pub use quantity::grouped;
pub use slice::Slice;
pub use stats::SampleStats;
pub use top::{FunctionWeight, GroupWeight, top, top_by_group};
pub use view::{INLINED_SUFFIX, JIT_SUFFIX, KERNEL_SUFFIX, View, printable};
pub use wait_reason::{PREEMPTED, WaitEvidence, WaitReason};
