//! Keeping the memory of large tables from staying with the process.

use std::alloc::{GlobalAlloc, Layout, System};

use rustix::mm::{Advice, madvise};

/// That of the smallest of sled's tables.
const LARGE_BYTES: usize = 512 << 10;

/// The system's allocator, but for large blocks of zeros, which take no memory until they are written.
///
/// sled asks for 21 MB of zeros once and 6 MB for each database, and touches almost none. glibc
/// clears such a block itself whenever it reuses freed memory, which makes all of it resident.
pub struct LazyZeros;

// SAFETY: every block is one of `System`, with the same layout.
unsafe impl GlobalAlloc for LazyZeros {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and a new block is ours to clear.
        unsafe {
            if layout.size() < LARGE_BYTES {
                return System.alloc_zeroed(layout);
            }
            let block = System.alloc(layout);
            if !block.is_null() {
                clear(block, layout.size());
            }
            block
        }
    }
}

/// # Safety
/// The block is private anonymous memory of at least two pages, to which nothing else refers.
unsafe fn clear(block: *mut u8, size: usize) {
    let page = rustix::param::page_size();
    // From an odd page, the call fails in huge pages, of which it would leave the last one uncleared.
    let head = block.wrapping_add(page).align_offset(2 * page);
    let whole_pages = (size - head) / page * page;
    // SAFETY: all three parts lie in the block. Pages that the kernel drops read as zeros.
    unsafe {
        let dropped = madvise(block.add(head).cast(), whole_pages, Advice::LinuxDontNeed);
        let tail = head + dropped.map_or(0, |()| whole_pages);
        block.write_bytes(0, head);
        block.add(tail).write_bytes(0, size - tail);
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_of_a_cleared_block_are_not_resident() {
        let (mut memory, page) = (vec![7_u8; LARGE_BYTES], rustix::param::page_size());
        let (block, mut resident) = (memory.as_mut_ptr(), 1);
        // SAFETY: the block is `memory`, and the kernel writes one byte for the page in its middle.
        let status = unsafe {
            clear(block, LARGE_BYTES);
            let middle = block.add(block.align_offset(page) + LARGE_BYTES / 2);
            libc::mincore(middle.cast(), page, &raw mut resident)
        };
        assert_eq!((status, resident), (0, 0));
    }

    #[test]
    fn a_used_block_reads_as_zeros_and_its_neighbours_stay() {
        let mut memory = vec![7_u8; 2 * LARGE_BYTES];
        for block in [0..LARGE_BYTES, 1..LARGE_BYTES + 4097, 4095..LARGE_BYTES] {
            memory.fill(7);
            // SAFETY: the block is a part of `memory`.
            unsafe { clear(memory[block.clone()].as_mut_ptr(), block.len()) };
            let expected = |at| if block.contains(&at) { 0 } else { 7 };
            assert!((0..memory.len()).all(|at| memory[at] == expected(at)));
        }
    }
}
