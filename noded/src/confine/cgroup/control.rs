//! Freezing, killing and removing. `name` is a job's or a step's path within the tree.

use std::io;
use std::time::Instant;

use super::group::unless_missing;
use super::{Controller, Group, Tree};
use crate::confine::processes::{catch_all, keep_trying, signal_each, unkillable};

impl Tree {
    pub fn freeze(&self, name: &str, frozen: bool) -> io::Result<()> {
        let members = self.main().child(name);
        let Some(freezer) = self.top(Controller::Freezer).map(|top| top.child(name)) else {
            return members.write("cgroup.freeze", u8::from(frozen));
        };
        if !frozen {
            return unless_missing(freezer.write("freezer.state", "THAWED"));
        }
        // Few jobs are ever suspended, so on v1 they enter the freezer only now.
        freezer.parent().make()?;
        freezer.make()?;
        freezer.write("freezer.state", "FROZEN")?;
        // A move fails only for a process that has ended.
        let admit = |pid| drop(freezer.write("cgroup.procs", pid));
        catch_all(|| members.processes(), |pids| pids.iter().copied().for_each(admit));
        Ok(())
    }

    /// Whether it found a process.
    pub fn kill(&self, name: &str) -> bool {
        let group = self.main().child(name);
        let pids = group.all_processes();
        if pids.is_empty() || self.is_v2() && group.write("cgroup.kill", 1).is_ok() {
            return !pids.is_empty();
        }
        // A process with SIGKILL pending cannot fork, so the rounds come to an end.
        catch_all(|| group.all_processes(), |pids| signal_each(pids, libc::SIGKILL));
        if let Some(top) = self.top(Controller::Freezer) {
            thaw_all(&top.child(name));
        }
        true
    }

    /// Removes those of `entrances` that are the step's own.
    pub fn remove_step(&self, name: &str, entrances: &[Group]) {
        for group in entrances.iter().filter(|group| group.0.ends_with(name)) {
            drop(group.remove());
        }
    }

    /// Kills everything in `name`, and removes it from every hierarchy.
    pub fn destroy(&self, name: &str, deadline: Instant) -> io::Result<()> {
        self.kill_until(name, deadline, || self.tops().try_for_each(|top| top.child(name).remove()))
    }

    /// Kills everything in `name` until `remove` succeeds.
    pub(super) fn kill_until(
        &self,
        name: &str,
        deadline: Instant,
        remove: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        keep_trying(deadline, || {
            remove().map_err(|error| {
                let left = self.main().child(name).all_processes();
                if self.kill(name) { unkillable(&left) } else { error }
            })
        })
    }
}

/// On v1 a frozen process does not die until it is thawed.
fn thaw_all(group: &Group) {
    if group.write("freezer.state", "THAWED").is_ok() {
        group.children().iter().for_each(thaw_all);
    }
}
