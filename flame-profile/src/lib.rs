//! The profile model, its file formats, comparisons and pictures.
//!
//! ```
//! use flame_profile::{View, formats, top};
//!
//! let folded = "main;parse 3\nmain;render 1\n";
//! let profile = formats::read(folded.as_bytes(), &Default::default())?.profile;
//! assert_eq!(top(&profile, &View::default())[0].function, "parse");
//! # Ok::<(), formats::ReadError>(())
//! ```

pub mod changes;
pub mod diff;
pub mod formats;
mod model;
mod quantity;
pub mod render;
pub mod select;
pub mod thin;
mod top;
mod tree;
mod view;
pub mod viewer;

pub use model::{
    Frame, FrameId, FrameKind, LabelsId, Metric, NameId, Profile, RARE_CALL, Row, SHORTENED,
    StackId, Step, TRUNCATED, Unit, label,
};
pub use top::{FunctionWeight, GroupWeight, top, top_by_group};
pub use view::{View, printable};
