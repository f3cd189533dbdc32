//! The daemon's side.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use rota_common::id::{RunId, StepKey};
use rota_common::wire::node::{Launch, NodeSettings};

use super::cgroup::{Root, Tree};
use super::plan::{Limits, Plan};
use super::processes;

/// A node's cgroups, and its record of which CPUs are taken.
pub struct Confiner {
    root: Root,
    spool: PathBuf,
    /// Tell other daemons on this host that the tree is in use.
    _locks: Vec<File>,
}

/// Killing and removing, which may block, so the daemon runs it on another thread.
#[must_use]
pub struct Cleanup {
    tree: Option<Tree>,
    run: RunId,
    /// Only this step, whose supervisor died, and the mark that its processes bear.
    lost: Option<(StepKey, String)>,
}

impl Confiner {
    /// Finds the cgroups that `spool` names, or makes new ones, and sweeps away stale ones.
    /// `spool` must exist; the names in it that start with `confine` are used here.
    pub fn open(spool: &Path) -> io::Result<Self> {
        let (root, locks) = Root::open(spool)?;
        Ok(Self { root, spool: spool.into(), _locks: locks })
    }

    /// Why limits are not enforced, if they are not. The daemon says this once.
    pub fn not_enforced(&self) -> Option<&str> {
        self.root.tree.as_ref().err().map(String::as_str)
    }

    /// Moves the process that forks supervisors to where they outlive the daemon's systemd unit.
    /// Call it whenever that process is started, before its first launch.
    pub fn adopt(&self, spawner: Pid) -> io::Result<()> {
        self.root.adopt(spawner)
    }

    /// Decides a step's limits. An error is the node's fault, and should drain it.
    pub fn plan(&mut self, launch: &Launch, _settings: &NodeSettings) -> io::Result<Plan> {
        let (job, step) = (launch.job_share.memory, launch.share.memory);
        Ok(Plan {
            key: launch.key(),
            instance: self.root.name.clone(),
            node: launch.job_share.node.clone(),
            tree: self.root.tree.clone().ok(),
            job: Limits {
                memory: (job.0 > 0).then_some(job),
                processes: Some(launch.job_share.cpus.saturating_mul(4096)),
            },
            step: Limits { memory: (step.0 > 0 && step < job).then_some(step), processes: None },
        })
    }

    /// The step's supervisor has reported its end, so other steps may have its CPUs.
    pub fn step_ended(&mut self, _step: StepKey) {}

    /// The step's supervisor has died. The cleanup kills what it left running.
    pub fn step_lost(&mut self, step: StepKey) -> Cleanup {
        self.step_ended(step);
        let lost = Some((step, processes::mark(&self.root.name, step)));
        Cleanup { tree: self.root.tree.clone().ok(), run: step.run, lost }
    }

    /// Ends a run once all its steps have ended. It is harmless for a run that is not here.
    pub fn release(&mut self, run: RunId) -> Cleanup {
        Cleanup { tree: self.root.tree.clone().ok(), run, lost: None }
    }

    /// Kills whatever is left and removes the node's cgroups. Not for a shutdown that jobs outlive.
    pub fn close(self) -> io::Result<()> {
        self.root.remove(&self.spool)
    }
}

impl Cleanup {
    /// Fails if processes outlast `patience`, which should drain the node. It may be run again.
    pub fn run(&self, patience: Duration) -> io::Result<()> {
        let deadline = Instant::now() + patience;
        match (&self.tree, &self.lost) {
            (Some(tree), Some((step, _))) => tree.destroy(&Tree::step_name(*step), deadline),
            (Some(tree), None) => tree.destroy(&Tree::job_name(self.run), deadline),
            (None, Some((_, mark))) => processes::kill_marked(mark, deadline),
            (None, None) => Ok(()),
        }
    }
}
