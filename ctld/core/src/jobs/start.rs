//! Giving a job its nodes, and suspending and resuming it.

use rota_common::Name;
use rota_common::id::JobId;
use rota_common::job::{
    Allocation, Job, JobKind, JobState, Layout, MailEvent, Run, Share, Sharing,
};
use rota_common::text::count;
use rota_common::value::{Indices, TimeLimit};
use rota_common::wire::node::{Clock, ToNode};
use rota_common::wire::request::RefusalKind;

use crate::nodes::Tenant;
use crate::place::Portion;
use crate::{Core, Outcome};

impl Core {
    /// Of a folded record, the first task starts.
    pub(crate) fn start_job(&mut self, mut id: JobId, partition: usize, portions: Vec<Portion>) {
        if let Some(index) = self.jobs[id].folded.as_ref().and_then(|folded| folded.first()) {
            id = self.split(id, Indices::one(index));
        }
        let (job, partition) = (&self.jobs[id], &self.partitions[partition]);
        let until_deadline = job
            .spec
            .deadline
            .map(|deadline| TimeLimit::from_minutes(((deadline - self.now).seconds() / 60).max(1)));
        let limit = super::admit::time_limit(&job.spec, partition)
            .unwrap_or(job.time_limit)
            .min(until_deadline.unwrap_or(TimeLimit::UNLIMITED));
        let shares = portions.into_iter().map(|portion| self.share(portion)).collect();
        let run =
            Run { partition: partition.name.clone(), started: self.now, shares, ..Run::default() };
        self.change_job(id, |job| {
            (job.state, job.time_limit, job.run) = (JobState::Running, limit, Some(Box::new(run)))
        });
        self.reoccupy(id);
        self.change_progress(id, |progress, tasks| progress.started += tasks);
        if self.jobs[id].spec.kind == JobKind::Batch {
            self.start_batch_step(id);
        }
        self.announce_start(id);
        self.wake_dependents(id);
        self.mail(id, MailEvent::Begin);
    }

    pub(super) fn share(&self, portion: Portion) -> Share {
        let node = &self.nodes[portion.machine];
        portion.into_share(node.name(), &node.hardware, |entry| node.free_devices(entry))
    }

    /// Counts what a started job holds against its nodes and the licences. Once for each run.
    pub(crate) fn reoccupy(&mut self, id: JobId) {
        let job = &self.jobs[id];
        if job.run.is_some() && !job.state.has_ended() {
            for license in &job.spec.resources.licenses {
                *self.used_licenses.entry(license.name.clone()).or_default() += license.count;
            }
            self.move_in(id);
        }
    }

    /// A suspended job lends out its CPUs, and keeps its memory and GPUs.
    fn move_in(&mut self, id: JobId) {
        let job = &self.jobs[id];
        let suspended = job.run.as_ref().is_some_and(|run| run.suspended_since.is_some());
        for share in held(job) {
            let share = Share { cpus: if suspended { 0 } else { share.cpus }, ..share.clone() };
            self.nodes.move_out(&share.node, id);
            self.nodes.move_in(Tenant {
                job: id,
                uid: job.owner.uid,
                private: job.spec.resources.sharing == Sharing::SameUser,
                share,
            });
        }
    }

    pub(super) fn suspend(&mut self, id: JobId) {
        let now = self.now;
        self.change_job(id, |job| {
            job.state = JobState::Suspended;
            job.run.iter_mut().for_each(|run| run.suspended_since = Some(now));
        });
        self.move_in(id);
        self.queue.something_freed();
        self.send_clock(id);
    }

    pub(super) fn resume(&mut self, id: JobId) -> Outcome {
        for share in held(&self.jobs[id]) {
            let free = self
                .nodes
                .named(&share.node)
                .map_or(0, |node| node.hardware.cpus.saturating_sub(node.used.cpus));
            if free < share.cpus {
                let why = format!(
                    "job {id} needs {} on {}, where other jobs have left {free}",
                    count(share.cpus, "CPU"),
                    share.node
                );
                return Err(RefusalKind::WrongState.because(why));
            }
        }
        let now = self.now;
        self.change_job(id, |job| {
            job.state = JobState::Running;
            if let Some(run) = &mut job.run {
                run.suspended_for =
                    run.suspended_for + (now - run.suspended_since.take().unwrap_or(now));
            }
        });
        self.move_in(id);
        self.send_clock(id);
        self.retry_waiting_steps(id);
        Ok(())
    }

    pub(crate) fn clock(&self, job: &Job) -> Clock {
        Clock { time_left: job.time_left(self.now), suspended: job.state == JobState::Suspended }
    }

    pub(super) fn send_clock(&mut self, id: JobId) {
        let job = &self.jobs[id];
        self.tell_nodes(id, &ToNode::Clock { run: job.run_id(), clock: self.clock(job) });
    }

    pub(super) fn tell_nodes(&mut self, id: JobId, message: &ToNode) {
        self.held_nodes(id).iter().for_each(|node| self.tell(node, message.clone()));
    }

    pub(super) fn held_nodes(&self, id: JobId) -> Vec<Name> {
        held(&self.jobs[id]).map(|share| share.node.clone()).collect()
    }

    pub(crate) fn allocation(&self, job: &Job) -> Allocation {
        Allocation {
            run: job.run_id(),
            cluster: self.config.cluster.clone(),
            owner: job.owner.clone(),
            spec: job.spec.clone(),
            array: job.array,
            dependency: job.dependency_text.as_deref().map(String::from),
            partition: job.partitions()[0].clone(),
            layout: Layout::of(job.shares()),
            started: job.run.as_ref().map_or(self.now, |run| run.started),
            time_limit: job.time_limit,
        }
    }
}

/// The shares that a job has not yet given back.
pub fn held(job: &Job) -> impl Iterator<Item = &Share> {
    let run = job.run.as_deref().filter(|_| !job.state.has_ended());
    run.into_iter()
        .flat_map(|run| run.shares.iter().filter(|share| !run.released.contains(&share.node)))
}
