//! What the process sets up before a command runs, in place of Rust's runtime. That reads
//! `/proc/self/maps` and maps a signal stack for each thread, only to word a stack overflow nicely.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::IntoRawFd;

pub fn prepare() {
    // Or the first file to be opened would be taken for a standard stream that the caller closed.
    for stream in 0..3 {
        // SAFETY: it only asks about the descriptor.
        if unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0 {
            let null = File::options().read(true).write(true).open("/dev/null");
            let Ok(null) = null else { std::process::abort() };
            // SAFETY: it only clears close-on-exec, on the descriptor that has just been opened.
            unsafe { libc::fcntl(null.into_raw_fd(), libc::F_SETFD, 0) };
        }
    }
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    // The buffers of one page of a listing are so kept for the next, and not mapped anew.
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
