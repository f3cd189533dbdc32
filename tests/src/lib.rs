//! The harness of the end-to-end tests, which drive real daemons through the real commands.
//!
//! ```no_run
//! let cluster = rota_tests::Cluster::start(rota_tests::SMALL);
//! let job = cluster.submit("-o out --wrap 'echo hello'");
//! cluster.await_state(job, "COMPLETED");
//! assert_eq!(cluster.read("out"), "hello\n");
//! ```

mod binary;
mod cluster;
mod hosts;
mod site;

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub use binary::rota;
pub use cluster::Cluster;
pub use hosts::Hosts;
pub use site::{Ran, Site};

/// Nodes n1, n2 and n3 with 1, 2 and 3 CPUs. Top-level keys can be put before it.
pub const SMALL: &str = include_str!("../lab/clusters/small.toml");
/// The cluster of the conformance cases, with GPUs and licences.
pub const REFERENCE: &str = include_str!("../lab/clusters/reference.toml");

/// For root to put before a command, which then runs as an ordinary user.
pub const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// Only a test that has failed waits so long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The top of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in a workspace")
}

/// Retries until `holds`, and fails the test if it never does.
#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(5), PATIENCE / 500));
    }
}

/// `if lacks("root", is_root()) { return }` says that the test is skipped. In CI it fails.
#[must_use]
#[track_caller]
pub fn lacks(what: &str, present: bool) -> bool {
    if !present {
        let test = thread::current().name().unwrap_or("a test").to_owned();
        assert!(
            env::var("CI").as_deref() != Ok("true"),
            "{test} needs {what}, and CI skips nothing"
        );
        // Not `eprintln!`, which is hidden when a test passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {what}");
    }
    !present
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Whether a program is on the `PATH`.
pub fn has_program(name: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(name).is_file())
}

/// Variables under which a program's clock says `time`, as libfaketime spells it. None if the test
/// must be skipped.
#[track_caller]
pub fn clock_at(time: &str) -> Option<String> {
    let folders = fs::read_dir("/usr/lib").into_iter().flatten().flatten();
    let library =
        folders.map(|it| it.path().join("faketime/libfaketimeMT.so.1")).find(|it| it.exists());
    if lacks("libfaketime", library.is_some()) {
        return None;
    }
    let preload = library?.display().to_string();
    Some(format!("LD_PRELOAD={preload} FAKETIME='{time}' FAKETIME_DONT_FAKE_MONOTONIC=1"))
}

/// Whether the process exists and is no zombie.
pub fn is_alive(pid: impl std::fmt::Display) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.to_string().trim()));
    stat.is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z')))
}
