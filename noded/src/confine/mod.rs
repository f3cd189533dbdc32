//! Holds a job to what it was given, measures what it uses, and leaves nothing of it behind.
//!
//! The daemon has one [`Confiner`]. For each launch it makes a [`Plan`] and sends that to the
//! step's supervisor, which builds a [`Cell`] from it.
//!
//! | When | The daemon | The supervisor |
//! |---|---|---|
//! | start-up | [`Confiner::open`], [`Confiner::adopt`] | |
//! | launch | [`Confiner::plan`] | [`Cell::create`], [`Cell::bind`]; for each task [`Cell::amend`] and [`Cell::enter`] |
//! | running | [`Confiner::suspend`], [`Confiner::resume`] | [`Cell::check`] at each [`Cell::next_check`]; signals, suspension, usage |
//! | step's end | [`Confiner::step_ended`], or [`Confiner::step_lost`] | [`Cell::kill`], reap, [`Cell::check`], [`Cell::usage`], [`Cell::remove`] |
//! | run's end | [`Confiner::release`] | |
//! | shutdown with no job | [`Confiner::close`] | |
//!
//! Without usable cgroups all of this still works, on the supervisor's descendants, but no limit
//! is enforced.

mod binding;
mod cell;
mod cgroup;
mod confiner;
mod devices;
mod ledger;
mod meter;
mod out_of_memory;
mod placement;
mod plan;
mod processes;
mod relocation;
pub(crate) mod scratch;

pub use cell::Cell;
pub use confiner::{Cleanup, Confiner, dismantle};
pub use out_of_memory::OutOfMemory;
pub use plan::Plan;
