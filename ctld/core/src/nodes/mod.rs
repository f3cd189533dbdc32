//! Nodes: what they have, what is taken, and whether they are in service.

mod admin;
mod link;
mod power;
mod reclaim;

use std::collections::BTreeSet;
use std::ops::{Index, Range};

use foldhash::HashMap;
pub use reclaim::end_after_notice;
use rota_common::Name;
use rota_common::cluster::{Hardware, Load, NodeFacts, Outage};
use rota_common::config::NodeConfig;
use rota_common::elastic::Power;
use rota_common::id::{JobId, RunId, Token};
use rota_common::job::{GresRequest, Resources, Share};
use rota_common::policy::Reservation;
use rota_common::value::{Gres, HostList, Memory, Timestamp};
use rota_common::wire::request::RefusalKind;
use serde::{Deserialize, Serialize};

use crate::place::{Amount, Machine};
use crate::{LinkId, Outcome};

/// The part of a node that is stored.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeRecord {
    pub name: Name,
    pub facts: Option<NodeFacts>,
    incarnation: Option<Token>,
    /// Set by an admin.
    down: Option<Outage>,
    /// Lifted when it connects again.
    silent: Option<Outage>,
    /// Set by an admin or a failed hook.
    drained: Option<Outage>,
    /// Lifted when its health check passes again.
    unhealthy: Option<Outage>,
    /// An admin's features, and those of the file that they replace.
    features: Option<(Vec<Name>, Vec<Name>)>,
    comment: Option<Name>,
    weight: Option<u32>,
    #[serde(default, skip_serializing_if = "power::PowerRecord::is_unused")]
    pub(crate) power: power::PowerRecord,
}

#[derive(Default)]
pub struct Node {
    pub record: NodeRecord,
    /// Without its `names`.
    config: NodeConfig,
    pub hardware: Hardware,
    pub pool: Option<usize>,
    pub notes: power::PowerNotes,
    pub partitions: Vec<usize>,
    pub reservations: Vec<usize>,
    pub link: Option<LinkId>,
    /// The latest that said hello, also once it is closed.
    newest_link: Option<LinkId>,
    load: Load,
    pub tenants: Vec<Tenant>,
    pub used: Amount,
    /// Runs that the controller gave up, which the node is still killing.
    strays: BTreeSet<RunId>,
}

/// A job that holds part of a node.
#[derive(Clone)]
pub struct Tenant {
    pub job: JobId,
    pub uid: u32,
    /// `--exclusive=user`
    pub private: bool,
    /// Without its CPUs while it is suspended.
    pub share: Share,
    /// The CPUs that it gets back once the jobs that preempted it are done.
    pub lent: u32,
    /// At the latest.
    pub ends: Timestamp,
}

/// A node's number is its place in the config.
#[derive(Default)]
pub struct Nodes {
    all: Vec<Node>,
    numbers: HashMap<Name, usize>,
    links: HashMap<LinkId, Name>,
    /// For each partition, its nodes that are in service and have a free CPU, by weight and number.
    open: Vec<BTreeSet<(u32, usize)>>,
    /// For each partition.
    cpus: Vec<u64>,
    /// Jobs that were suspended to make room, with each of their nodes.
    lenders: BTreeSet<(JobId, usize)>,
    /// When a node with jobs last connected for the first time since the controller started.
    latest_return: Option<Timestamp>,
}

impl Node {
    pub fn name(&self) -> &Name {
        &self.record.name
    }

    pub fn features(&self) -> &[Name] {
        self.record.features.as_ref().map_or(&self.config.features, |(features, _)| features)
    }

    pub fn weight(&self) -> u32 {
        self.record.weight.unwrap_or(1)
    }

    pub fn is_down(&self) -> bool {
        self.record.down.is_some() || self.record.silent.is_some()
    }

    pub fn is_draining(&self) -> bool {
        self.record.drained.is_some() || self.record.unhealthy.is_some()
    }

    pub fn takes_work(&self) -> bool {
        self.link.is_some()
            && self.is_sound()
            && self.power() == Power::On
            && self.strays.is_empty()
    }

    /// As if nothing ran there.
    pub fn empty(&self) -> Machine<'_> {
        Machine {
            name: self.name(),
            hardware: &self.hardware,
            features: self.features(),
            free: Amount::all(&self.hardware),
        }
    }

    /// Each cause for which it is out of service, as a sentence.
    pub fn faults(&self, now: Timestamp) -> Vec<String> {
        let record = &self.record;
        let tell = |outage: &Option<Outage>, what: &str, remedy: &str| {
            let Outage { reason, user, since } = outage.as_ref()?;
            Some(format!(
                "It {what} {} ago ({reason}, says {user}). {remedy}",
                (now - *since).short_clock()
            ))
        };
        let resume = format!("`scontrol update NodeName={} State=RESUME` returns it.", self.name());
        let away = if record.facts.is_some() { "is not connected" } else { "has never connected" };
        let faults = [
            tell(&record.down, "was set down", &resume),
            tell(&record.drained, "was drained", &resume),
            tell(&record.unhealthy, "failed its health check", "It returns when the check passes."),
            tell(&record.silent, "was given up", "It returns when it connects."),
            (self.link.is_none() && self.power() == Power::On).then(|| {
                format!(
                    "Its daemon {away}. See that `rota noded` runs there and has the cluster's key."
                )
            }),
            self.strays
                .first()
                .map(|run| format!("It is still killing what is left of job {}.", run.job)),
        ];
        faults.into_iter().flatten().collect()
    }

    /// For a node that was never seen: the most that it could turn out to have.
    pub fn best_case(&self, wanted: &Resources) -> Option<Hardware> {
        const PLENTY: u32 = 1 << 20;
        let plenty_of =
            |request: &GresRequest| Gres { count: PLENTY.into(), ..request.gres.clone() };
        (self.record.facts.is_none() && self.pool.is_none()).then(|| Hardware {
            cpus: self.config.cpus.unwrap_or(PLENTY),
            sockets: self.config.sockets.or(wanted.sockets_per_node).unwrap_or(1),
            threads_per_core: self.config.threads_per_core.or(wanted.threads_per_core).unwrap_or(1),
            memory: self.config.memory.unwrap_or(Memory(1 << 40)),
            gres: self
                .config
                .gres
                .clone()
                .unwrap_or_else(|| wanted.gres.iter().map(plenty_of).collect()),
        })
    }

    /// The numbers of the GPUs in one of `hardware.gres`.
    fn devices(&self, entry: usize) -> Range<u32> {
        let gpus = |entries: usize| {
            self.hardware.gres[..entries]
                .iter()
                .filter(|gres| gres.is_gpu())
                .map(|gres| gres.count as u32)
                .sum()
        };
        gpus(entry)..gpus(entry + 1)
    }

    fn is_taken(&self, device: u32) -> bool {
        self.tenants.iter().any(|tenant| tenant.share.gpus().any(|taken| taken == device))
    }

    pub fn free_devices(&self, entry: usize) -> Vec<u32> {
        self.devices(entry).filter(|&device| !self.is_taken(device)).collect()
    }

    /// The config's values win. A detected layout of sockets and threads holds only for the detected CPUs.
    fn measure(&mut self) {
        let detected =
            self.record.facts.as_ref().map(|facts| facts.hardware.clone()).unwrap_or_default();
        let config = &self.config;
        let layout = |given: Option<u32>, found: u32| {
            given.unwrap_or(if config.cpus.is_some() { 1 } else { found.max(1) })
        };
        self.hardware = Hardware {
            cpus: config.cpus.unwrap_or(detected.cpus),
            sockets: layout(config.sockets, detected.sockets),
            threads_per_core: layout(config.threads_per_core, detected.threads_per_core),
            memory: config.memory.unwrap_or(detected.memory),
            gres: config.gres.clone().unwrap_or(detected.gres),
        };
        self.used = Amount::default();
        for tenant in &self.tenants {
            self.used.add(&Amount::of(&tenant.share, &self.hardware));
        }
    }
}

impl Nodes {
    pub fn restore(records: Vec<NodeRecord>) -> Self {
        Self {
            all: records.into_iter().map(|record| Node { record, ..Node::default() }).collect(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.all.iter()
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub fn named(&self, name: &str) -> Option<&Node> {
        self.number(name).map(|number| &self.all[number])
    }

    pub fn find(&self, name: &str) -> Outcome<usize> {
        self.number(name).ok_or_else(|| {
            let known = self.names(0..self.len());
            RefusalKind::Invalid
                .because(format!("Invalid node name specified: {name} (there are: {known})"))
        })
    }

    pub fn names(&self, numbers: impl IntoIterator<Item = usize>) -> HostList {
        numbers.into_iter().map(|number| self.all[number].name().clone()).collect()
    }

    pub fn open(&self, partition: usize) -> impl Iterator<Item = usize> + Clone {
        self.open[partition].iter().map(|&(_, number)| number)
    }

    pub fn is_full(&self, partition: usize) -> bool {
        self.open[partition].is_empty()
    }

    pub fn cpus(&self, partition: usize) -> u64 {
        self.cpus[partition]
    }

    pub fn lenders(&self) -> BTreeSet<JobId> {
        self.lenders.iter().map(|&(job, _)| job).collect()
    }

    pub fn assign_reservations(&mut self, reservations: &[Reservation]) {
        self.all.iter_mut().for_each(|node| node.reservations.clear());
        for (at, reservation) in reservations.iter().enumerate() {
            for &number in reservation.nodes.iter().filter_map(|name| self.numbers.get(name)) {
                self.all[number].reservations.push(at);
            }
        }
    }

    pub fn assign_partitions(&mut self, members: &[Vec<usize>]) {
        self.open = vec![BTreeSet::new(); members.len()];
        self.cpus = vec![0; members.len()];
        self.lenders.clear();
        for (number, node) in self.all.iter_mut().enumerate() {
            node.partitions.clear();
            self.lenders.extend(
                node.tenants
                    .iter()
                    .filter(|tenant| tenant.lent > 0)
                    .map(|tenant| (tenant.job, number)),
            );
        }
        for (partition, members) in members.iter().enumerate() {
            members
                .iter()
                .for_each(|&number| self.edit(number, |node| node.partitions.push(partition)));
            self.cpus[partition] =
                members.iter().map(|&number| u64::from(self.all[number].hardware.cpus)).sum();
        }
    }

    pub fn move_in(&mut self, tenant: Tenant) {
        let Some(number) = self.number(&tenant.share.node) else { return };
        self.lenders.extend((tenant.lent > 0).then_some((tenant.job, number)));
        self.edit(number, |node| {
            node.used.add(&Amount::of(&tenant.share, &node.hardware));
            node.tenants.push(tenant);
        });
    }

    pub fn move_out(&mut self, name: &str, job: JobId) {
        let Some(number) = self.number(name) else { return };
        self.lenders.remove(&(job, number));
        self.edit(number, |node| {
            if let Some(at) = node.tenants.iter().position(|tenant| tenant.job == job) {
                let tenant = node.tenants.swap_remove(at);
                node.used.subtract(&Amount::of(&tenant.share, &node.hardware));
            }
        });
    }

    /// Every change goes through here, which keeps `open` true.
    fn edit<R>(&mut self, number: usize, change: impl FnOnce(&mut Node) -> R) -> R {
        let node = &mut self.all[number];
        let (weight, cpus) = (node.weight(), node.hardware.cpus);
        let result = change(node);
        let is_open = node.takes_work() && node.used.cpus < node.hardware.cpus;
        for &partition in &node.partitions {
            self.cpus[partition] =
                (self.cpus[partition] + u64::from(node.hardware.cpus)) - u64::from(cpus);
            self.open[partition].remove(&(weight, number));
            if is_open {
                self.open[partition].insert((node.weight(), number));
            }
        }
        result
    }
}

impl Index<usize> for Nodes {
    type Output = Node;

    fn index(&self, number: usize) -> &Node {
        &self.all[number]
    }
}
