//! The numbers that say where code is, which are easy to take for each other.

use bytemuck::{Pod, Zeroable};

/// An address inside an instruction of a running process or kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct CodeAddress(pub u64);

impl CodeAddress {
    /// The call that returns to `address`, which itself may be in the next line or function.
    #[inline(always)]
    pub fn before_return(address: u64) -> Self {
        Self(address.wrapping_sub(1))
    }

    /// The frames of a chain that starts with an instruction pointer and goes on in return addresses.
    pub fn of_chain(chain: impl IntoIterator<Item = u64>) -> impl Iterator<Item = Self> {
        let mut chain = chain.into_iter();
        let interrupted = chain.next().map(Self);
        interrupted
            .into_iter()
            .chain(chain.map(Self::before_return))
    }
}

/// A position in a file, which is the same wherever that is mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "std", derive(serde::Serialize, serde::Deserialize))]
pub struct FileOffset(pub u64);
