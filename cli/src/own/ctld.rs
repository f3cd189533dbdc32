//! `rota ctld`

use anyhow::Result;

use super::daemon;

/// Run the controller
///
/// It stays in the foreground and logs to standard error. ROTA_LOG sets the level (default: info).
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rota ctld --config /etc/rota/rota.toml")]
pub struct Arguments {
    #[command(flatten)]
    daemon: daemon::Arguments,
}

pub fn run(Arguments { daemon }: Arguments) -> Result<()> {
    daemon::start_logging()?;
    rota_ctld::run(rota_ctld::Options { config: daemon.config()?, listener: daemon.listener()? })
}
