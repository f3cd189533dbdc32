//! The jobs that could start now, in lanes of equal requests.
//!
//! Only the first job of a lane is ever tried, so the work of a pass does not grow with the queue.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use rota_common::id::JobId;
use rota_common::job::{Job, Reason, Resources};

use crate::jobs::priority;
use crate::place::Portion;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LaneKey {
    pub partition: usize,
    pub uid: u32,
    pub resources: Arc<Resources>,
}

/// The least goes first. The tasks of an array keep its place, in the order of their indices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    priority: Reverse<i64>,
    submission: JobId,
    index: u32,
    pub job: JobId,
}

pub struct Blocked {
    pub claim: Result<Arc<[Portion]>, Reason>,
    pub reason: Reason,
}

#[derive(Default)]
struct Lane {
    jobs: BTreeSet<Rank>,
    /// From the last pass in which its first job did not fit.
    blocked: Option<(Blocked, Epoch)>,
}

/// Counts the events after which an earlier result no longer holds.
#[derive(Clone, Copy, Default, PartialEq)]
struct Epoch {
    cluster: u64,
    freed: u64,
}

#[derive(Default)]
pub struct Queue {
    lanes: HashMap<LaneKey, Lane>,
    /// For each partition, the first job of each of its lanes.
    heads: Vec<BTreeMap<Rank, LaneKey>>,
    epoch: Epoch,
    stirred: bool,
}

impl Rank {
    fn of(job: &Job) -> Self {
        let index =
            job.array.and_then(|array| array.index).or_else(|| job.folded.as_ref()?.first());
        Self {
            priority: Reverse(priority(job)),
            submission: job.array.map_or(job.id, |array| array.id),
            index: index.unwrap_or(0),
            job: job.id,
        }
    }
}

impl LaneKey {
    fn of(job: &Job, partition: usize) -> Self {
        Self { partition, uid: job.owner.uid, resources: job.spec.resources.clone() }
    }
}

impl Queue {
    pub fn new(partitions: usize) -> Self {
        Self { heads: vec![BTreeMap::new(); partitions], ..Self::default() }
    }

    pub fn insert(&mut self, job: &Job, partition: usize) {
        let (key, rank) = (LaneKey::of(job, partition), Rank::of(job));
        let lane = self.lanes.entry(key.clone()).or_default();
        let head = lane.jobs.first().copied();
        lane.jobs.insert(rank);
        if head.is_none_or(|head| rank < head) {
            head.and_then(|head| self.heads[partition].remove(&head));
            self.heads[partition].insert(rank, key);
            // It may now be ahead of the claim that blocked its lane.
            lane.blocked.iter_mut().for_each(|(_, epoch)| epoch.freed = u64::MAX);
            self.stirred = true;
        }
    }

    /// The job must be as it was when it was inserted.
    pub fn remove(&mut self, job: &Job, partition: usize) {
        let (key, rank) = (LaneKey::of(job, partition), Rank::of(job));
        let Some(lane) = self.lanes.get_mut(&key) else { return };
        if !lane.jobs.remove(&rank) || self.heads[partition].remove(&rank).is_none() {
            return;
        }
        if let Some(&head) = lane.jobs.first() {
            self.heads[partition].insert(head, key);
        } else {
            self.lanes.remove(&key);
        }
        // Its claim has gone, or moved back.
        self.something_freed();
    }

    /// A request equal to this one that is already queued, so that jobs can share one copy.
    pub fn shared(&self, job: &Job, partition: usize) -> Option<Arc<Resources>> {
        self.lanes.get_key_value(&LaneKey::of(job, partition)).map(|(key, _)| key.resources.clone())
    }

    pub fn head(&self, partition: usize, from: Bound<Rank>) -> Option<(&Rank, &LaneKey)> {
        self.heads[partition].range((from, Bound::Unbounded)).next()
    }

    pub fn something_freed(&mut self) {
        self.epoch.freed += 1;
        self.stir();
    }

    /// A node entered or left service, or is not what it was.
    pub fn cluster_changed(&mut self) {
        self.epoch.cluster += 1;
        self.stir();
    }

    pub fn stir(&mut self) {
        self.stirred = !self.lanes.is_empty();
    }

    /// Whether a pass could start anything.
    pub fn is_stirred(&self) -> bool {
        self.stirred
    }

    pub fn begin_pass(&mut self) {
        self.stirred = false;
    }

    pub fn block(&mut self, key: &LaneKey, blocked: Blocked) {
        if let Some(lane) = self.lanes.get_mut(key) {
            lane.blocked = Some((blocked, self.epoch));
        }
    }

    pub fn is_still_blocked(&self, key: &LaneKey) -> bool {
        self.blocked(key).is_some_and(|(_, epoch)| *epoch == self.epoch)
    }

    pub fn known_claim(&self, key: &LaneKey) -> Option<Result<Arc<[Portion]>, Reason>> {
        self.blocked(key)
            .filter(|(_, epoch)| epoch.cluster == self.epoch.cluster)
            .map(|(blocked, _)| blocked.claim.clone())
    }

    fn blocked(&self, key: &LaneKey) -> Option<&(Blocked, Epoch)> {
        self.lanes.get(key)?.blocked.as_ref()
    }

    /// What the last pass found. Only the first of a lane waits for `Resources`.
    pub fn reason(&self, job: &Job, partition: usize) -> Reason {
        let Some(lane) = self.lanes.get(&LaneKey::of(job, partition)) else {
            return Reason::Priority;
        };
        match lane.blocked.as_ref().map(|(blocked, _)| &blocked.reason) {
            Some(Reason::Resources)
                if lane.jobs.first().is_some_and(|first| first.job != job.id) =>
            {
                Reason::Priority
            }
            Some(reason) => reason.clone(),
            None => Reason::Priority,
        }
    }
}
