//! What a step asks of its job, from its own options and what the job's variables say.

use std::collections::HashMap;

use rota_common::job::{Allocation, NodeCount, Per, Resources};
use rota_common::step::Distribution;

/// What to ask for in a surrounding job: first as much as it suggests and, should that be refused,
/// as little. What stays unset, the controller takes from the job.
pub fn within_job(own: &Resources, job: &Resources, skips_nodes: bool) -> Vec<Resources> {
    let mut own = own.clone();
    if let Some(tasks) = own.tasks.filter(|&tasks| own.include.len() > tasks as usize) {
        own.include = own.include.iter().take(tasks as usize).cloned().collect();
    }
    let mut attempts = vec![inherit(own.clone(), job, skips_nodes)];
    if own.tasks.is_some() {
        if own.cpus_per_gpu.is_none() {
            own.cpus_per_task.get_or_insert(1);
        }
        attempts.push(own);
    }
    attempts
}

/// Fills the gaps in `step`, leaving out whatever would contradict it.
fn inherit(mut step: Resources, job: &Resources, skips_nodes: bool) -> Resources {
    let chooses_nodes = skips_nodes
        || !step.exclude.is_empty()
        || (step.tasks.is_some() && step.tasks_per_node.is_some());
    let job_nodes = job.nodes.map(|nodes| nodes.min).filter(|_| !chooses_nodes);
    let job_nodes = job_nodes.filter(|&nodes| nodes as usize >= step.include.len());
    let most_nodes = step.nodes.map(|nodes| nodes.max).or(job_nodes);
    let room = |each: Option<u32>| Some(each?.saturating_mul(most_nodes?));

    if step.tasks.is_none() {
        let least = step.nodes.map_or(0, |nodes| nodes.min).max(step.include.len() as u32);
        let has_shape = step.nodes.is_some() || step.tasks_per_node.is_some();
        step.tasks_per_node = step.tasks_per_node.or(job.tasks_per_node);
        step.tasks = match (job.tasks, room(step.tasks_per_node)) {
            (Some(tasks), Some(room)) if tasks > room && has_shape => None,
            (Some(tasks), Some(room)) if tasks > room => {
                step.tasks_per_node = None;
                Some(tasks)
            }
            (Some(_), None) if step.tasks_per_node.is_some() => None,
            (tasks, _) => tasks.map(|tasks| tasks.max(least)),
        };
    } else if step.tasks_per_node.is_none() && room(job.tasks_per_node) == step.tasks {
        step.tasks_per_node = job.tasks_per_node;
    }
    if step.nodes.is_none() {
        let nodes = job_nodes.map(|nodes| nodes.min(step.tasks.unwrap_or(nodes)));
        step.nodes = nodes.map(NodeCount::exactly);
    }
    if step.cpus_per_gpu.is_none() {
        step.cpus_per_task = step.cpus_per_task.or(job.cpus_per_task);
    }
    if step.gres.is_empty() {
        step.gres.extend(job.gres.iter().filter(|request| request.per == Per::Task).cloned());
    }
    step.overcommit |= job.overcommit;
    step
}

/// A step that fills the job that was made for it.
pub fn whole(job: &Allocation) -> Resources {
    Resources {
        tasks: Some(job.layout.tasks.total()),
        nodes: Some(NodeCount::exactly(job.layout.nodes.len() as u32)),
        overcommit: job.spec.resources.overcommit,
        gres: job.spec.resources.gres.clone(),
        ..Resources::default()
    }
}

/// Has a new job's nodes hold as many tasks as an arbitrary distribution puts on any of them.
pub fn make_room(job: &mut Resources, distribution: &Distribution) {
    let Distribution::Arbitrary(hosts) = distribution else { return };
    let mut tasks = HashMap::<_, u32>::new();
    hosts.iter().for_each(|host| *tasks.entry(host).or_default() += 1);
    let most = tasks.values().copied().max().unwrap_or(1);
    job.nodes = Some(NodeCount::exactly(tasks.len() as u32));
    if !job.overcommit {
        let cpus = most.saturating_mul(job.cpus_per_task.unwrap_or(1));
        job.min_cpus_per_node = job.min_cpus_per_node.max(Some(cpus));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tasks, nodes and tasks for each node. 0 is unset.
    type Shape = [u32; 3];

    fn resources(shape: Shape) -> Resources {
        let [tasks, nodes, tasks_per_node] = shape.map(|n| Some(n).filter(|&n| n > 0));
        let nodes = nodes.map(NodeCount::exactly);
        Resources { tasks, nodes, tasks_per_node, ..Resources::default() }
    }

    #[test]
    fn what_contradicts_an_option_is_not_inherited() {
        let cases: [(Shape, Shape, Shape); 9] = [
            // The step's own, the job's, and the result.
            ([0, 0, 0], [4, 2, 2], [4, 2, 2]),
            ([1, 0, 0], [4, 2, 2], [1, 1, 0]),
            ([3, 0, 0], [4, 2, 2], [3, 2, 0]),
            ([0, 1, 0], [4, 2, 2], [0, 1, 2]),
            ([0, 0, 1], [4, 2, 0], [0, 2, 1]),
            ([0, 0, 2], [3, 2, 0], [3, 2, 2]),
            ([2, 0, 2], [4, 2, 0], [2, 0, 2]),
            ([0, 2, 0], [1, 1, 0], [2, 2, 0]),
            ([2, 2, 0], [8, 2, 4], [2, 2, 0]),
        ];
        for (own, job, expected) in cases {
            let step = inherit(resources(own), &resources(job), false);
            assert_eq!(step, resources(expected), "{own:?} in {job:?}");
        }
    }

    #[test]
    fn more_tasks_than_the_job_planned_get_one_cpu_each() {
        let job = Resources { cpus_per_task: Some(4), ..resources([2, 1, 0]) };
        let cpus = |own| -> Vec<_> {
            within_job(&resources(own), &job, false).iter().map(|it| it.cpus_per_task).collect()
        };
        assert_eq!(cpus([8, 0, 0]), [Some(4), Some(1)]);
        assert_eq!(cpus([0, 0, 0]), [Some(4)]);
    }
}
