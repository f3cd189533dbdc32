//! The supervisor's side.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::unistd::Pid;
use rota_common::Bytes;
use rota_common::step::Usage;
use rota_common::value::Memory;

use super::cgroup::{Group, Tree};
use super::meter::Meter;
use super::plan::Plan;
use super::processes;

/// A job shorter than this pays for no check but the last.
const FIRST_CHECK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// One step's processes on this node.
pub struct Cell {
    plan: Plan,
    /// The step's path within the tree.
    name: String,
    entrances: Vec<Group>,
    meter: Meter,
    created: Instant,
    next_check: Instant,
    out_of_memory: bool,
    /// Keeps other daemons from sweeping the tree away while this node's daemon is down.
    _lock: Option<File>,
}

/// The kernel has killed one of the step's processes for want of memory.
#[derive(Clone, Debug)]
pub struct OutOfMemory {
    /// For [`Cause::OutOfMemory`](rota_common::job::Cause::OutOfMemory).
    pub limit: Memory,
    /// A line for the step's error output, with no prefix and no newline.
    pub message: String,
}

impl Cell {
    /// Makes the job's and the step's cgroups, and makes this process a subreaper.
    /// An error is the node's fault, and should drain it.
    pub fn create(plan: Plan) -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        let (lock, entrances) = match &plan.tree {
            Some(tree) => (Some(tree.main().share()?), tree.build(&plan)?),
            None => (None, Vec::new()),
        };
        let (name, now) = (Tree::step_name(plan.key), Instant::now());
        Ok(Self {
            plan,
            name,
            entrances,
            meter: Meter::default(),
            created: now,
            next_check: now + FIRST_CHECK,
            out_of_memory: false,
            _lock: lock,
        })
    }

    /// Variables to set, or with `None` to remove, after all others.
    pub fn environment(&self) -> Vec<(&'static str, Option<Bytes>)> {
        let mut variables = Vec::new();
        if self.plan.tree.is_none() {
            let mark = processes::mark(&self.plan.instance, self.plan.key);
            variables.push((processes::MARK, Some(mark.into())));
        }
        variables
    }

    /// Moves the calling process in. Call it in the forked child, before it gives up root.
    /// `task` counts this node's tasks from 0; it is `None` for the batch script and for helpers.
    pub fn enter(&self, _task: Option<usize>) -> io::Result<()> {
        let Some(tree) = &self.plan.tree else { return Ok(()) };
        self.entrances.iter().try_for_each(|group| tree.enter(group))
    }

    /// The step's live processes.
    pub fn processes(&self) -> Vec<Pid> {
        match &self.plan.tree {
            Some(tree) => tree.main().child(&self.name).processes(),
            None => processes::descendants(),
        }
    }

    /// Signals each of the step's processes. A suspended step takes it when it is resumed.
    pub fn signal(&self, signal: i32) {
        processes::signal_each(&self.processes(), signal);
    }

    /// Sends SIGKILL to everything, also if it is suspended or keeps forking. It does not wait:
    /// call it again now and then for as long as it answers that it found a process.
    pub fn kill(&self) -> bool {
        match &self.plan.tree {
            Some(tree) => tree.kill(&self.name),
            None => processes::kill_descendants(),
        }
    }

    /// Suspends or resumes the step.
    pub fn freeze(&self, frozen: bool) -> io::Result<()> {
        match &self.plan.tree {
            Some(tree) if tree.can_freeze() => return tree.freeze(&self.name, frozen),
            _ if frozen => processes::stop_all(|| self.processes()),
            _ => self.signal(libc::SIGCONT),
        }
        Ok(())
    }

    /// When [`check`](Self::check) is next due.
    pub fn next_check(&self) -> Instant {
        self.next_check
    }

    /// Samples memory, and reports an out-of-memory kill, once; the supervisor then kills the rest
    /// of the step. Call it when it is due, when a task dies of SIGKILL, and after the last is gone.
    pub fn check(&mut self) -> Option<OutOfMemory> {
        let now = Instant::now();
        self.next_check = now + ((now - self.created) / 4).clamp(FIRST_CHECK, LONGEST_PAUSE);
        self.meter.sample(&self.plan, &self.name);
        if self.out_of_memory || self.meter.oom_kills == 0 {
            return None;
        }
        self.out_of_memory = true;
        Some(self.explain_memory())
    }

    /// What the step had used at the latest [`check`](Self::check), and its CPU time until now.
    /// The final figures need every child to have been reaped.
    pub fn usage(&mut self) -> Usage {
        let live = if processes::has_children() { self.processes() } else { Vec::new() };
        self.meter.usage(&self.plan, &self.name, &live)
    }

    /// Removes the step's cgroups, after the outcome is in the spool.
    /// Whatever cannot be removed is left to the daemon's [`release`](super::Confiner::release).
    pub fn remove(self) {
        if let Some(tree) = &self.plan.tree {
            tree.remove_step(&self.name, &self.entrances);
        }
    }

    fn explain_memory(&self) -> OutOfMemory {
        let Plan { key, node, job, step, tree, .. } = &self.plan;
        // A charge that fails may be a huge page, so the peak can stay a little under the limit.
        let reached = |name: &str, limit: &Memory| {
            let peak = tree.as_ref().and_then(|tree| tree.memory_peak(name));
            peak.is_none_or(|peak| peak + (4 << 20) >= limit.bytes())
        };
        let more = |limit: Memory| format!("Ask for more, as with --mem={}.", limit.times(2u32));
        if let Some(limit) = step.memory.filter(|limit| reached(&self.name, limit)) {
            let message = format!(
                "step {key} ran out of memory on {node}: it needed more than its limit of {limit}. {}",
                more(limit).replace("with --mem", "with srun --mem")
            );
            return OutOfMemory { limit, message };
        }
        let (id, limit) = (key.run.job, job.memory.unwrap_or_default());
        let message = if limit.0 > 0 && reached(&Tree::job_name(key.run), &limit) {
            format!(
                "job {id} ran out of memory on {node}: it needed more than its limit of {limit}. {}",
                more(limit)
            )
        } else {
            format!(
                "job {id} was killed because node {node} itself ran out of memory, before the job \
                 reached its limit of {limit}. The node's `memory` is set higher than it can give."
            )
        };
        OutOfMemory { limit, message }
    }
}
