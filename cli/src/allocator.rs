//! Settings for glibc's allocator, whose defaults trade page faults for a little memory.
#![allow(unsafe_code)]

/// Keeps the buffers of one page of a listing for the next, rather than have each mapped anew.
pub fn keep_buffers() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these only set thresholds.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// A command's threads mostly sleep, and a heap for each would take longer to make than it saves.
pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a limit.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
