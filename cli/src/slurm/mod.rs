//! Slurm's commands.

pub mod options;
pub mod sbatch;
mod sbcast;

use crate::Main;

pub const COMMANDS: &[(&str, Main)] = &[("sbatch", sbatch::main), ("sbcast", sbcast::main)];

/// The first line of `--version`. Open MPI's launcher reads Slurm's version from it.
pub const VERSION: &str = concat!("slurm 22.05.8 (Rota ", env!("CARGO_PKG_VERSION"), ")");
