//! The end-to-end tests. They are one binary, so that they are linked once.

mod hooks;
mod launch;
mod leftovers;
mod queries;
mod resources;
mod setup;
