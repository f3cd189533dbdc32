//! The node daemon: the local socket, the links, and the supervisors that run jobs.

pub mod confine;
pub mod hardware;

use std::net::TcpListener;
use std::path::PathBuf;

use rota_common::Name;

pub struct Options {
    pub config: PathBuf,
    /// Default: the host's short name.
    pub name: Option<Name>,
    /// Only pass commands on, and run no jobs.
    pub login: bool,
    /// For other nodes. Default: port 6818 on every address. A login host has none.
    pub listener: Option<TcpListener>,
    /// Default: the config's `socket`.
    pub socket: Option<PathBuf>,
    /// Default: the config's `spool_dir`.
    pub spool_dir: Option<PathBuf>,
}
