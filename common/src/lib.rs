//! The vocabulary that Rota's daemons and commands share.

pub mod bearer;
pub mod bounded;
pub mod cluster;
pub mod config;
pub mod elastic;
pub mod environment;
pub mod id;
pub mod job;
#[cfg(feature = "link")]
pub mod link;
pub mod policy;
pub mod saved;
#[cfg(feature = "link")]
pub mod service;
pub mod staging;
pub mod step;
pub mod text;
pub mod value;
pub mod wire;

/// Paths, arguments and environments are bytes, which need not be UTF-8.
pub use bstr::BString as Bytes;
/// The name of a node, partition, user or job. Cheap to clone.
pub use smol_str::SmolStr as Name;

/// Records leave out what is unset, which keeps the database and messages small.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
