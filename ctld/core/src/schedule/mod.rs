//! Deciding which waiting job starts next.
//!
//! Jobs are tried in order of tier and priority. One that does not fit claims what it would take of
//! an empty cluster, and those behind it get only what is free beyond that claim. So they never delay it.

mod queue;
mod site;

use std::collections::BTreeMap;
use std::ops::Bound;

pub use queue::Queue;
use queue::{Blocked, LaneKey, Rank};
use rota_common::Name;
use rota_common::cluster::PartitionState;
use rota_common::job::{Reason, Resources};
use rota_common::value::HostList;
use rota_common::wire::request::Caller;

use crate::access::Right;
use crate::place::{Amount, Portion};
use crate::{Core, Outcome};

/// Behind so many lanes that do not fit, a partition's jobs are not tried. This bounds the work for one event.
const MOST_BLOCKED: usize = 100;

/// What the jobs that did not fit are waiting for.
#[derive(Default)]
pub struct Claims {
    nodes: BTreeMap<usize, Amount>,
    licenses: BTreeMap<Name, u32>,
}

/// How far a pass has got in one partition.
struct Cursor {
    from: Bound<Rank>,
    blocked: usize,
}

impl Core {
    /// Starts at most `most` jobs, and says how many.
    pub(crate) fn schedule(&mut self, most: usize) -> usize {
        self.queue.begin_pass();
        if self.scheduling_stopped {
            return 0;
        }
        let mut claims = Claims::default();
        let mut cursors: Vec<_> = self
            .partitions
            .all()
            .iter()
            .map(|_| Cursor { from: Bound::Unbounded, blocked: 0 })
            .collect();
        let mut started = 0;
        while let Some((rank, lane)) = self.next_in_line(&cursors) {
            let cursor = &mut cursors[lane.partition];
            cursor.from = Bound::Included(rank);
            if started == most {
                self.queue.stir();
                break;
            } else if self.is_throttled(&self.jobs[rank.job]) {
                self.park(rank.job);
            } else if let Some(portions) = self.try_lane(&lane, &claims) {
                self.start_job(rank.job, lane.partition, portions);
                started += 1;
            } else {
                self.block(&lane, &mut claims);
                (cursor.from, cursor.blocked) = (Bound::Excluded(rank), cursor.blocked + 1);
            }
        }
        started
    }

    pub(crate) fn stop_scheduling(&mut self, caller: &Caller) -> Outcome {
        self.require(caller, Right::Administer("stop the scheduler"))?;
        self.scheduling_stopped = true;
        Ok(())
    }

    fn next_in_line(&self, cursors: &[Cursor]) -> Option<(Rank, LaneKey)> {
        let open = cursors.iter().zip(self.partitions.all()).enumerate().filter(
            |(_, (cursor, partition))| {
                cursor.blocked < MOST_BLOCKED
                    && matches!(partition.state, PartitionState::Up | PartitionState::Drain)
            },
        );
        let heads = open.filter_map(|(number, (cursor, _))| self.queue.head(number, cursor.from));
        let first = heads.min_by_key(|(rank, lane)| {
            (std::cmp::Reverse(self.partitions[lane.partition].priority_tier), **rank)
        });
        first.map(|(rank, lane)| (*rank, lane.clone()))
    }

    fn try_lane(&self, lane: &LaneKey, claims: &Claims) -> Option<Vec<Portion>> {
        if self.queue.is_still_blocked(lane) || !self.licenses_suffice(&lane.resources, claims) {
            return None;
        }
        self.place_now(lane.partition, lane.uid, &lane.resources, claims)
    }

    fn licenses_suffice(&self, resources: &Resources, claims: &Claims) -> bool {
        resources.licenses.iter().all(|license| {
            let of = |counts: &BTreeMap<Name, u32>| {
                u64::from(counts.get(&license.name).copied().unwrap_or(0))
            };
            of(&self.used_licenses) + of(&claims.licenses) + u64::from(license.count)
                <= of(&self.config.licenses)
        })
    }

    fn block(&mut self, lane: &LaneKey, claims: &mut Claims) {
        let claim = self.queue.known_claim(lane).unwrap_or_else(|| self.claim(lane));
        let reason = match &claim {
            Err(reason) => reason.clone(),
            Ok(_) if !self.licenses_suffice(&lane.resources, claims) => Reason::Licenses,
            Ok(portions)
                if portions.iter().any(|portion| claims.nodes.contains_key(&portion.machine)) =>
            {
                Reason::Priority
            }
            Ok(_) => Reason::Resources,
        };
        if let Ok(portions) = &claim {
            for license in &lane.resources.licenses {
                *claims.licenses.entry(license.name.clone()).or_default() += license.count;
            }
            // Nodes would stand idle for as long as the licence is out.
            for portion in portions.iter().filter(|_| reason != Reason::Licenses) {
                claims.nodes.entry(portion.machine).or_default().add(&portion.amount);
            }
        }
        self.queue.block(lane, Blocked { claim, reason });
    }

    /// Where the job would go if every node in service were empty, or else why it cannot start even then.
    fn claim(&self, lane: &LaneKey) -> Result<std::sync::Arc<[Portion]>, Reason> {
        let licensed = self.check_licenses(&lane.resources).is_ok();
        if let Some(portions) =
            self.place_when_empty(lane.partition, &lane.resources).filter(|_| licensed)
        {
            return Ok(portions.into());
        } else if !licensed || self.place_ever(lane.partition, &lane.resources).is_err() {
            return Err(Reason::PartitionConfig);
        }
        let out = self
            .partitions
            .members(lane.partition)
            .iter()
            .map(|&number| &self.nodes[number])
            .filter(|node| !node.takes_work());
        let (required, others): (Vec<Name>, Vec<Name>) = out
            .map(|node| node.name().clone())
            .partition(|name| lane.resources.include.contains(name));
        Err(Reason::ReqNodeNotAvail(HostList::from_iter(if required.is_empty() {
            others
        } else {
            required
        })))
    }
}
