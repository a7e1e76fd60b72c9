//! Keeping the memory of large tables from staying with the process.

/// glibc keeps what a closed shard or a large answer has freed unless it is asked for it.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: malloc_trim has no preconditions and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has glibc keep one heap, which any thread reuses and which can be given back to its end. The
/// largest tables are mapped by themselves, so that they grow without a copy and are freed whole.
pub fn keep_heap_small() {
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt has no preconditions and takes the allocator's own locks.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        // Or each shard of a query would touch the same pages anew.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}
