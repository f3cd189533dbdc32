//! The controller: the store, the links to nodes, and the task that drives the core.

use std::net::TcpListener;
use std::path::PathBuf;

pub struct Options {
    pub config: PathBuf,
    /// Default: the port of the config's `controller`, on loopback if that names loopback and else everywhere.
    pub listener: Option<TcpListener>,
}
