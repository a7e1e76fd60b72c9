//! Handles into a profile's tables.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            #[inline]
            pub(crate) fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("a profile table holds under 2^32 entries"))
            }

            /// A dense number from 0, for side tables.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// An interned string.
    NameId
);
id!(
    /// An interned [`Frame`](crate::Frame).
    FrameId
);
id!(
    /// A frame together with all its callers.
    StackId
);
id!(
    /// An interned set of labels.
    LabelsId
);

impl NameId {
    /// The empty string, which stands for "not known".
    pub const EMPTY: Self = Self(0);
}

impl StackId {
    /// The stack with no frames: the root of the prefix tree.
    pub const EMPTY: Self = Self(0);
}

impl LabelsId {
    /// The set with no labels.
    pub const EMPTY: Self = Self(0);
}
