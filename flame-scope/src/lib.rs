//! Times scopes inside a program and writes them as folded stacks, in microseconds.
//!
//! ```
//! use flame_scope::scope;
//!
//! fn load(files: &[&str]) {
//!     scope!();
//!     for file in files {
//!         scope!("read {file}");
//!     }
//! }
//!
//! load(&["a.txt", "b.txt"]);
//! flame_scope::snapshot().write(std::io::stdout())?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! | Feature | Effect |
//! |---|---|
//! | `callers` | Adds `Recorder::show_callers`, for the native functions between scopes. |
//! | `off` | Compiles every scope away: no name is evaluated, and no file is written. |

#[cfg(feature = "callers")]
mod callers;
mod clock;
mod enrolment;
mod ledger;
mod losses;
mod macros;
mod name;
mod record;
mod recorder;
mod snapshot;
mod thread;
mod track;
mod tree;

#[cfg(feature = "callers")]
pub use callers::Callers;
pub use losses::Losses;
#[doc(hidden)]
pub use name::Name as __Name;
pub use recorder::{GLOBAL, Guard, Recorder, snapshot};
pub use snapshot::Snapshot;
#[doc(hidden)]
pub use track::EndedBy as __EndedBy;

/// False under the feature `off`.
pub const ENABLED: bool = !cfg!(feature = "off");
