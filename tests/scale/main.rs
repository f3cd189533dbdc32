//! How the controller's costs grow. `docs/performance.md` gives the method and the figures.
//!
//! ```text
//! cargo run --release --example scale [queue nodes polling history wide endurance]
//! ```
//!
//! It needs root. `SCALE_SHRINK=100` divides the sizes, which shows only that it still works.

mod controller;
mod emulation;
mod figures;
mod jobs;
mod workloads;

use std::env;

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    ensure!(rota_tests::is_root(), "it needs root, to run commands as many users");
    let asked: Vec<_> = env::args().skip(1).collect();
    let names = workloads::ALL.map(|(name, _)| name);
    if let Some(unknown) = asked.iter().find(|name| !names.contains(&name.as_str())) {
        anyhow::bail!("there is no workload {unknown}; there are: {}", names.join(" "));
    }
    emulation::allow_many_links()?;
    figures::print_header();
    let is_asked = |name: &str| asked.is_empty() || asked.iter().any(|it| it == name);
    let mut chosen = workloads::ALL.into_iter().filter(|(name, _)| is_asked(name));
    chosen.try_for_each(|(name, run)| run().context(name))
}
