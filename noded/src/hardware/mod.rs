//! What this machine has.

mod topology;

use std::fs;

use rota_common::cluster::Hardware;
use rota_common::value::Memory;
pub use topology::{Cpu, Topology};

/// The CPUs that this process may use, and the machine's memory.
pub fn detect() -> Hardware {
    let topology = Topology::detect();
    let (sockets, threads_per_core) = topology.shape();
    Hardware {
        cpus: topology.cpus.len() as u32,
        sockets,
        threads_per_core,
        memory: memory_figure("MemTotal"),
        gres: Vec::new(),
    }
}

/// A line of `/proc/meminfo`, such as `MemAvailable`.
pub fn memory_figure(name: &str) -> Memory {
    let text = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    Memory(figure(&text, name) >> 10)
}

/// The number after `name` in one of the kernel's tables of `name value` or `name: value`, or 0.
pub(crate) fn figure(table: &str, name: &str) -> u64 {
    let value = table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix([' ', ':']));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
