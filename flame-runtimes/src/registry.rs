//! The list of runtimes.

#[cfg(feature = "std")]
use crate::reader::Reader;
use crate::walker::Walker;

/// Code that is compiled once for each walker, as the kernel allows no calls through pointers.
pub trait WalkerUser {
    /// Does its work with `W`.
    fn run<W: Walker>(self);
}

macro_rules! runtimes {
    ($($number:literal => $folder:ident,)*) => {
        /// Runs `user` with the walker that [`Layout::runtime`](crate::Layout) names, if any.
        #[inline(always)]
        pub fn with_walker(runtime: u32, user: impl WalkerUser) {
            $(if runtime == $number {
                return user.run::<crate::$folder::Walk>();
            })*
        }

        #[cfg(feature = "std")]
        pub(crate) const READERS: &[(u32, &dyn Reader)] = &[$(($number, &crate::$folder::Files)),*];
    };
}

runtimes! {
    1 => python,
}

/// The reader that [`Layout::runtime`](crate::Layout) names.
#[cfg(feature = "std")]
pub fn reader(runtime: u32) -> Option<&'static dyn Reader> {
    READERS.iter().find(|it| it.0 == runtime).map(|it| it.1)
}
