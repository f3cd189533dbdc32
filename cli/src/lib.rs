//! Rota's commands: Slurm's, PBS's and its own.

pub mod client;
pub mod format;
pub mod getopt;
pub mod http;
pub mod insight;
pub mod own;
pub mod pbs;
pub mod report;
pub mod script;
pub mod signal;
pub mod slurm;
pub mod staging;
pub mod startup;
pub mod step;
pub mod submit;
pub mod usage;
pub mod users;
pub mod when;

use std::ffi::OsString;

/// Takes the arguments after the command's name, and gives the exit status.
pub type Main = fn(Vec<OsString>) -> anyhow::Result<u8>;

/// The names that the binary answers to, besides `rota`.
pub fn commands() -> impl Iterator<Item = &'static (&'static str, Main)> {
    slurm::COMMANDS.iter().chain(pbs::COMMANDS)
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
