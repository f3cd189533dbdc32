//! The end-to-end tests. They are one binary, so that they are linked once.

mod access;
mod admission;
mod conformance;
mod control;
mod data;
mod elastic;
mod examples;
mod faults;
mod fixtures;
mod hooks;
mod hosts;
mod launch;
mod leftovers;
mod limits;
mod local;
mod mail;
mod mpi;
mod pbs;
mod placement;
mod policy;
mod queries;
mod resources;
mod setup;
mod simulate;
mod staging;
mod steps;
