//! The list of runtimes.

#[cfg(feature = "std")]
use crate::reader::Reader;
use crate::unwinder::{Turn, Unwinder};
use crate::walker::Walker;

/// Code that is compiled once for each walker, as the kernel allows no calls through pointers.
pub trait WalkerUser {
    /// Does its work with `W`.
    fn run<W: Walker>(self);
}

/// The same for each unwinder.
pub trait UnwinderUser {
    /// Takes a turn with `U`.
    fn run<U: Unwinder>(self) -> Turn;
}

macro_rules! runtimes {
    (
        walkers { $($walker:literal => $walked:ident,)* }
        unwinders { $($unwinder:literal => $unwound:ident,)* }
    ) => {
        /// Runs `user` with the walker that [`Layout::runtime`](crate::Layout) names, if any.
        #[inline(always)]
        pub fn with_walker(runtime: u32, user: impl WalkerUser) {
            $(if runtime == $walker {
                return user.run::<crate::$walked::Walk>();
            })*
        }

        /// The same for an unwinder.
        #[inline(always)]
        pub fn with_unwinder(runtime: u32, user: impl UnwinderUser) -> Turn {
            $(if runtime == $unwinder {
                return user.run::<crate::$unwound::Unwind>();
            })*
            Turn::Foreign
        }

        /// Whether that runtime's frames are on the native stack.
        #[inline(always)]
        pub fn has_unwinder(runtime: u32) -> bool {
            $(runtime == $unwinder)||*
        }

        #[cfg(feature = "std")]
        pub(crate) const READERS: &[(u32, &dyn Reader)] = &[
            $(($walker, &crate::$walked::Files),)*
            $(($unwinder, &crate::$unwound::Files),)*
        ];
    };
}

runtimes! {
    walkers {
        1 => python,
    }
    unwinders {
        2 => hotspot,
        3 => v8,
    }
}

/// The reader that [`Layout::runtime`](crate::Layout) names.
#[cfg(feature = "std")]
pub fn reader(runtime: u32) -> Option<&'static dyn Reader> {
    READERS.iter().find(|it| it.0 == runtime).map(|it| it.1)
}

/// The [`Reader::libraries`] of all runtimes.
#[cfg(feature = "std")]
pub fn libraries_of_launcher(program: &std::path::Path) -> Vec<std::path::PathBuf> {
    READERS
        .iter()
        .flat_map(|it| it.1.libraries(program))
        .collect()
}
