//! The database as maps. It applies changes as the SQL does, and fails where that would.

use std::collections::BTreeMap;

use rota_common::id::{BlobId, JobId, JobRef, RunId, StepKey, Token};
use rota_common::job::{Job, JobFilter};
use rota_common::step::Step;
use rota_common::{Bytes, Name};
use rota_core::{Changes, Memo, NodeRecord, Saved};

pub struct Row {
    pub job: Job,
    pub live: bool,
}

#[derive(Default)]
pub struct Store {
    pub jobs: BTreeMap<JobId, Row>,
    pub earlier_attempts: BTreeMap<RunId, Job>,
    pub steps: BTreeMap<StepKey, Step>,
    pub blobs: BTreeMap<BlobId, Bytes>,
    nodes: BTreeMap<Name, NodeRecord>,
    memos: BTreeMap<u64, Memo>,
    /// The records that are replaced whole: partitions, accounts, reservations, usage and bearers.
    pub whole: Saved,
    /// Every commit so far.
    pub journal: Vec<Changes>,
}

impl Store {
    pub fn commit(&mut self, changes: &Changes) {
        for job in &changes.jobs {
            // A row that has been retired never becomes live again.
            let live = self.jobs.get(&job.id).is_none_or(|row| row.live);
            self.jobs.insert(job.id, Row { job: job.clone(), live });
        }
        for job in &changes.retired {
            self.jobs.insert(job.id, Row { job: job.clone(), live: false });
        }
        for job in &changes.superseded {
            let before = self.earlier_attempts.insert(job.run_id(), job.clone());
            assert!(before.is_none(), "an attempt of job {} is stored twice", job.id);
        }
        self.steps.extend(changes.steps.iter().map(|step| (step.key, step.clone())));
        self.nodes.extend(changes.nodes.iter().map(|node| (node.name.clone(), node.clone())));
        for (id, content) in &changes.blobs {
            match content {
                Some(content) => drop(self.blobs.entry(*id).or_insert_with(|| content.clone())),
                None => drop(self.blobs.remove(id)),
            }
        }
        for memo in &changes.memos {
            let before = self.memos.insert(memo.number, memo.clone());
            assert!(before.is_none(), "memo {} is stored twice", memo.number);
        }
        if let Some(oldest) = changes.oldest_memo {
            self.memos = self.memos.split_off(&oldest);
        }
        replace(&mut self.whole.partitions, &changes.partitions);
        replace(&mut self.whole.accounts, &changes.accounts);
        replace(&mut self.whole.reservations, &changes.reservations);
        replace(&mut self.whole.bearers, &changes.bearers);
        replace(&mut self.whole.usage, &changes.usage);
    }

    pub fn load(&self) -> Saved {
        Saved {
            database: Token(1, 1),
            last_job: self.jobs.keys().next_back().copied().unwrap_or_default(),
            jobs: self.live_jobs().cloned().collect(),
            steps: self.live_steps().cloned().collect(),
            nodes: self.nodes.values().cloned().collect(),
            memos: self.memos.values().cloned().collect(),
            ..self.whole.clone()
        }
    }

    pub fn recall(&self, wanted: &[JobRef]) -> Vec<Job> {
        let find = |named: &JobRef| {
            let filter = JobFilter::job(named.clone());
            let rows = self.all_jobs().filter(|job| match named.tasks {
                None => job.id == named.id,
                Some(_) => job.array.is_some_and(|array| array.id == named.id),
            });
            rows.filter(|job| filter.matches(job)).cloned().collect::<Vec<_>>()
        };
        wanted.iter().flat_map(find).collect()
    }

    pub fn all_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values().map(|row| &row.job)
    }

    pub fn live_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values().filter(|row| row.live).map(|row| &row.job)
    }

    pub fn live_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.values().filter(|step| step.ended.is_none() && self.jobs[&step.key.run.job].live)
    }
}

fn replace<T: Clone>(old: &mut T, new: &Option<T>) {
    new.iter().for_each(|new| old.clone_from(new));
}
