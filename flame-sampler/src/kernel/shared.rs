//! BPF arrays mapped into this process, so that using them takes no system call.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd};

use aya::Ebpf;
use aya::maps::Map;
use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

use crate::Error;

/// Memory that the kernel programs use at the same time, seen as `len` values of `T`.
pub(super) struct Shared<T> {
    memory: MmapRaw,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Shared<T> {
    pub fn map(ebpf: &Ebpf, name: &str, len: usize) -> Result<Self, Error> {
        let Some(Map::Array(array)) = ebpf.map(name) else {
            unreachable!("the embedded object has an array {name}");
        };
        let memory = MmapOptions::new()
            .len(len * size_of::<T>())
            .map_raw(array.fd().as_fd().as_raw_fd())
            .map_err(Error::during("map a BPF array"))?;
        Ok(Self {
            memory,
            len,
            element: PhantomData,
        })
    }

    /// Zeroed memory that no kernel program sees.
    pub fn private(len: usize) -> Result<Self, Error> {
        let memory = MmapOptions::new().len(len * size_of::<T>()).map_anon();
        Ok(Self {
            memory: memory.map_err(Error::during("reserve memory"))?.into(),
            len,
            element: PhantomData,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The value at `index`, which is valid and aligned for as long as `self` lives.
    pub fn pointer(&self, index: usize) -> Option<*mut T> {
        (index < self.len).then(|| self.memory.as_mut_ptr().cast::<T>().wrapping_add(index))
    }

    /// # Safety
    /// The kernel programs must not write the part that is used, nor read any that is written.
    pub unsafe fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the mapping holds `len` values and any bytes are a `T`; the caller rules out races.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().cast(), self.len) }
    }

    /// # Safety
    /// The kernel programs must never write this map.
    pub unsafe fn as_slice(&self) -> &[T] {
        // SAFETY: as above; this process writes only through `&mut self`.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.len) }
    }
}
