//! Making a step's cgroups and setting their limits.

use std::io;

use super::root::unless_missing;
use super::{Controller, Group, Tree};
use crate::confine::plan::{Limits, Plan};

impl Tree {
    /// Gives the cgroups that the step's processes must enter. Steps of one job may run this at the
    /// same time, so each writes the job's limits before it relies on them.
    pub fn build(&self, plan: &Plan) -> io::Result<Vec<Group>> {
        let (job_name, step_name) = (Self::job_name(plan.key.run), Self::step_name(plan.key));
        let mut entrances = Vec::new();
        if let Self::V2 { top, controllers } = self {
            let (job, step) = (top.child(&job_name), top.child(&step_name));
            job.make()?;
            job.enable(&[Controller::Memory])?;
            step.make()?;
            step.write("memory.oom.group", 1)?;
            for &controller in controllers {
                self.limit(controller, &job, &plan.job)?;
                self.limit(controller, &step, &plan.step)?;
            }
            return Ok(vec![step]);
        }
        for controller in Controller::ALL {
            let Some(top) = self.top(controller) else { continue };
            let for_step = controller == Controller::Memory || plan.step.needs(controller);
            if !for_step && !plan.job.needs(controller) {
                continue;
            }
            let mut group = top.child(&job_name);
            group.make()?;
            self.limit(controller, &group, &plan.job)?;
            if for_step {
                group = top.child(&step_name);
                group.make()?;
                self.limit(controller, &group, &plan.step)?;
            }
            entrances.push(group);
        }
        Ok(entrances)
    }

    fn limit(&self, controller: Controller, group: &Group, limits: &Limits) -> io::Result<()> {
        match (controller, limits) {
            (Controller::Memory, Limits { memory: Some(memory), .. }) if self.is_v2() => {
                group.write("memory.max", memory.bytes())
            }
            (Controller::Memory, Limits { memory: Some(memory), .. }) => {
                group.write("memory.limit_in_bytes", memory.bytes())?;
                unless_missing(group.write("memory.memsw.limit_in_bytes", memory.bytes()))
            }
            (Controller::Pids, Limits { processes: Some(most), .. }) => {
                group.write("pids.max", most)
            }
            _ => Ok(()),
        }
    }

    /// Moves the calling process, which has one thread, into `group`.
    pub fn enter(&self, group: &Group) -> io::Result<()> {
        // Moving a thread spares v1 a lock on every thread group of the host.
        group.write(if self.is_v2() { "cgroup.procs" } else { "tasks" }, 0)
    }
}

impl Limits {
    fn needs(&self, controller: Controller) -> bool {
        match controller {
            Controller::Memory => self.memory.is_some(),
            Controller::Pids => self.processes.is_some(),
            _ => false,
        }
    }
}
