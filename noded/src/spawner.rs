//! The process that forks supervisors. It is small, has one thread, and never holds the key.
//!
//! For each step the daemon sends it one byte with two descriptors: the step's locked record, and
//! the supervisor's end of the control connection. It ends when the daemon does.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::process::Stdio;

use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::unistd::{Pid, dup2_stdin, setsid};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use crate::{supervisor, sys};

pub const COMMAND: &str = "spawner";

/// The daemon's handle.
pub struct Spawner {
    socket: UnixStream,
    pub pid: Pid,
}

impl Spawner {
    pub fn start() -> io::Result<Self> {
        let (child, socket) = start_internal(COMMAND)?;
        let pid = child.id().ok_or_else(|| io::Error::other("it ended at once"))?;
        Ok(Self { socket, pid: Pid::from_raw(pid as i32) })
    }

    pub async fn spawn(&self, record: BorrowedFd<'_>, control: BorrowedFd<'_>) -> io::Result<()> {
        let fds = [record.as_raw_fd(), control.as_raw_fd()];
        let send = || sys::send_with(self.socket.as_fd(), &[0], &fds);
        self.socket.async_io(Interest::WRITABLE, send).await.map(drop)
    }
}

/// Starts `rota internal COMMAND`, and gives the socket that leads to its standard input.
pub fn start_internal(command: &str) -> io::Result<(Child, UnixStream)> {
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    near.set_nonblocking(true)?;
    // This very program, also if an upgrade has replaced its file.
    let child = Command::new("/proc/self/exe")
        .arg0("rota")
        .args(["internal", command])
        .current_dir("/")
        .stdin(OwnedFd::from(far))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok((child, UnixStream::from_std(near)?))
}

pub fn serve() -> anyhow::Result<u8> {
    let daemon = start_afresh()?;
    loop {
        let mut fds = Vec::new();
        if sys::receive_with(daemon.as_fd(), &mut [0], &mut fds)? == 0 {
            return Ok(0);
        }
        let Ok([record, control]) = <[OwnedFd; 2]>::try_from(fds) else { continue };
        // If this fails, the daemon sees the connection close on a step that has not begun.
        let _ = sys::fork(|| {
            sys::close_all_but(&[record.as_fd(), control.as_fd()]);
            supervisor::run(record.into(), control.into())
        });
    }
}

/// Sheds what the daemon was started with, once for all jobs. Gives the connection to the daemon.
fn start_afresh() -> io::Result<OwnedFd> {
    sys::close_all_but(&[]);
    let daemon = io::stdin().as_fd().try_clone_to_owned()?;
    dup2_stdin(File::open("/dev/null")?)?;
    setsid()?;
    prctl::set_name(c"rota-spawner")?;
    (1..=libc::SIGRTMAX()).for_each(sys::reset_signal);
    sys::ignore_signal(libc::SIGPIPE);
    // So the kernel reaps the supervisors.
    sys::ignore_signal(libc::SIGCHLD);
    SigSet::empty().thread_set_mask()?;
    Ok(daemon)
}
