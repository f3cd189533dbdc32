//! The values of `select=` and `nodes=`: so many alike pieces, each of which lies on one node.

use anyhow::{Context, Result, ensure};
use rota_common::Name;
use rota_common::text::count;
use rota_common::value::{Memory, number};

use super::resources::without_effect;
use crate::pbs::value::{assignment, show_size, size, split};

const KNOWN: [&str; 8] = ["ncpus", "mpiprocs", "ompthreads", "mem", "ngpus", "ppn", "gpus", "host"];
/// Torque writes these among a node's features.
const GPU_MODES: [&str; 6] =
    ["exclusive_process", "exclusive_thread", "default", "shared", "reseterr", "prohibited"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// PBS Pro's. Chunks may share a node.
    Select,
    /// Torque's. Each has a node of its own.
    Nodes,
}

#[derive(Clone, Debug)]
pub struct Chunks {
    pub syntax: Syntax,
    pub count: u32,
    pub each: Chunk,
    /// The nodes that some of them must be on.
    pub hosts: Vec<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    pub cpus: Option<u32>,
    pub processes: Option<u32>,
    pub threads: Option<u32>,
    pub memory: Option<Memory>,
    pub gpus: Option<u32>,
    pub features: Vec<Name>,
}

impl Chunks {
    pub fn one() -> Self {
        Self { syntax: Syntax::Select, count: 1, each: Chunk::default(), hosts: Vec::new() }
    }

    /// Parts joined by `+` are made alike, since a job asks the same of each of its nodes.
    pub fn read(text: &str, syntax: Syntax, warnings: &mut Vec<String>) -> Result<Self> {
        let mut parts = split(text, '+').map(|part| Self::read_part(part, syntax, warnings));
        let mut all = parts.next().context("it is empty; write a count, as in 2")??;
        let mut unequal = false;
        for part in parts {
            let Self { count, each, hosts, .. } = part?;
            ensure!(
                each.features == all.each.features,
                "parts joined by + cannot ask for different features; submit a job for each"
            );
            unequal |= each != all.each;
            all.count = all.count.checked_add(count).context("there are too many chunks")?;
            all.each.grow_to(&each);
            all.hosts.extend(hosts);
        }
        if unequal {
            warnings.push(format!(
                "-l: the parts joined by + differ, so each of the {} gets the most that any asks for: {}",
                all.count,
                all.each.describe()
            ));
        }
        Ok(all)
    }

    fn read_part(text: &str, syntax: Syntax, warnings: &mut Vec<String>) -> Result<Self> {
        let (mut part, mut items) = (Self { syntax, ..Self::one() }, split(text, ':').peekable());
        match items.next_if(|first| !first.contains('=')) {
            Some(host) if syntax == Syntax::Nodes && host.starts_with(char::is_alphabetic) => {
                part.hosts.push(host.into())
            }
            Some(first) => part.count = positive(first)?,
            None => {}
        }
        for item in items {
            let (name, value) = assignment(item);
            match value {
                Some(value) => part.set(&name, value, warnings).context(name)?,
                None if GPU_MODES.contains(&&*name) => {
                    warnings.push(format!("-l: {item} has no effect: a job has its GPUs to itself"))
                }
                None => {
                    ensure!(!KNOWN.contains(&&*name), "{name} needs a value, as in {name}=2");
                    part.each.features.push(item.into())
                }
            }
        }
        Ok(part)
    }

    fn set(&mut self, name: &str, value: &str, warnings: &mut Vec<String>) -> Result<()> {
        let each = &mut self.each;
        match name {
            "ncpus" => each.cpus = Some(whole(value)?.max(1)),
            "mpiprocs" => each.processes = Some(whole(value)?.max(1)),
            "ppn" => each.processes = Some(positive(value)?),
            "ompthreads" => each.threads = Some(positive(value)?),
            "mem" => each.memory = Some(size(value)?),
            "ngpus" | "gpus" => each.gpus = Some(whole(value)?),
            "host" | "vnode" => self.hosts.push(value.into()),
            _ => warnings.push(without_effect(name, &KNOWN)),
        }
        Ok(())
    }
}

impl Chunk {
    pub fn processes(&self) -> u32 {
        self.processes.unwrap_or(1)
    }

    /// Without `ncpus`, one for each thread.
    pub fn cpus(&self) -> u32 {
        self.cpus.unwrap_or(self.processes().saturating_mul(self.threads.unwrap_or(1)))
    }

    fn grow_to(&mut self, other: &Self) {
        if self.cpus.or(other.cpus).is_some() {
            self.cpus = Some(self.cpus().max(other.cpus()));
        }
        self.processes = self.processes.max(other.processes);
        self.threads = self.threads.max(other.threads);
        self.memory = self.memory.max(other.memory);
        self.gpus = self.gpus.max(other.gpus);
    }

    fn describe(&self) -> String {
        let mut parts = vec![count(self.cpus(), "CPU"), count(self.processes(), "MPI rank")];
        parts.extend(self.memory.map(show_size));
        parts.extend(self.gpus.map(|gpus| count(gpus, "GPU")));
        parts.join(", ")
    }
}

pub fn whole(text: &str) -> Result<u32> {
    number(text).with_context(|| format!("`{text}` is not a count from 0 to {}", u32::MAX))
}

pub fn positive(text: &str) -> Result<u32> {
    let count = number(text).filter(|&count| count > 0);
    count.with_context(|| format!("`{text}` is not a count from 1 to {}", u32::MAX))
}
