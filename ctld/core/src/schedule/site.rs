//! Placing a job in a partition: now, once it is empty, or ever.

use rota_common::job::{Resources, Sharing};
use rota_common::wire::request::RefusalKind;

use super::Claims;
use crate::place::{Amount, Demand, Machine, Portion, place, why_never};
use crate::{Core, Outcome};

impl Core {
    pub(crate) fn place_now(
        &self,
        partition: usize,
        uid: u32,
        resources: &Resources,
        claims: &Claims,
    ) -> Option<Vec<Portion>> {
        let open = self.nodes.open(partition);
        let machine = |number: usize| {
            let node = Some(&self.nodes[number]).filter(|node| {
                open.contains(&(node.weight(), number))
                    && node.admits(uid, resources.sharing == Sharing::SameUser)
            })?;
            let mut machine = node.empty();
            std::iter::once(&node.used)
                .chain(claims.nodes.get(&number))
                .for_each(|taken| machine.free.subtract(taken));
            Some(machine)
        };
        let (demand, required) = (self.demand(partition, resources), self.required(resources)?);
        let preferred = resources
            .prefer
            .as_deref()
            .map(|prefer| Demand { constraint: Some(prefer), ..demand.clone() });
        preferred.iter().chain([&demand]).find_map(|demand| {
            place(demand, &required, open.iter().map(|&(_, number)| number), machine)
        })
    }

    /// Among the nodes that are in service.
    pub(crate) fn place_when_empty(
        &self,
        partition: usize,
        resources: &Resources,
    ) -> Option<Vec<Portion>> {
        let machine = |number: usize| {
            let node = &self.nodes[number];
            (node.takes_work() && node.partitions.contains(&partition)).then(|| node.empty())
        };
        let members = self.partitions.members(partition).iter().copied();
        place(&self.demand(partition, resources), &self.required(resources)?, members, machine)
    }

    /// Among all its nodes, whatever their state. One that was never seen may have anything.
    pub(crate) fn place_ever(
        &self,
        partition: usize,
        resources: &Resources,
    ) -> Outcome<Vec<Portion>> {
        let (name, members) =
            (&self.partitions[partition].name, self.partitions.members(partition));
        let impossible = |why: String| RefusalKind::Impossible.because(why);
        let required = resources.include.iter().map(|node| match self.nodes.find(node)? {
            number if members.binary_search(&number).is_ok() => Ok(number),
            _ => Err(impossible(format!(
                "node {node} is not in partition {name}, which has {}",
                self.partitions[partition].nodes
            ))),
        });
        let (demand, required) =
            (self.demand(partition, resources), required.collect::<Outcome<Vec<_>>>()?);
        // The usual case does not need to look at every node.
        if let Some(portions) = place(&demand, &required, members.iter().copied(), |number| {
            Some(self.nodes[number].empty())
        }) {
            return Ok(portions);
        }
        let guesses: Vec<_> = self.nodes.iter().map(|node| node.best_case(resources)).collect();
        let machine = |number: usize| match &guesses[number] {
            Some(hardware) => {
                Machine { hardware, free: Amount::all(hardware), ..self.nodes[number].empty() }
            }
            None => self.nodes[number].empty(),
        };
        place(&demand, &required, members.iter().copied(), |number| Some(machine(number)))
            .ok_or_else(|| {
                let machines: Vec<_> = members.iter().map(|&number| machine(number)).collect();
                impossible(why_never(&demand, &format!("partition {name}"), &machines))
            })
    }

    fn demand<'a>(&self, partition: usize, resources: &'a Resources) -> Demand<'a> {
        let (mut demand, partition) = (Demand::new(resources), &self.partitions[partition]);
        demand.min_nodes = demand.min_nodes.max(partition.min_nodes);
        demand.max_nodes = demand.max_nodes.min(partition.max_nodes.unwrap_or(u32::MAX));
        demand
    }

    fn required(&self, resources: &Resources) -> Option<Vec<usize>> {
        resources.include.iter().map(|name| self.nodes.number(name)).collect()
    }
}
