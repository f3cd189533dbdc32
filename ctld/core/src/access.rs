//! The one place that decides who may do what.

use rota_common::cluster::Partition;
use rota_common::job::Job;
use rota_common::text::join;
use rota_common::wire::request::{Caller, RefusalKind};

use crate::{Core, Outcome};

/// Anyone may list jobs, nodes and partitions. Everything else needs one of these.
#[derive(Clone, Copy)]
pub enum Right<'a> {
    /// Change the cluster, or favour a job. The text completes "only an admin may".
    Administer(&'a str),
    /// Change, signal or end a job, or read its script.
    Manage(&'a Job),
    /// Start processes in a job or hold its lease. Steps run as the job's owner, so an admin who is
    /// not root must not get this.
    Enter(&'a Job),
    SubmitTo(&'a Partition),
}

impl Core {
    pub(crate) fn is_admin(&self, caller: &Caller) -> bool {
        caller.owner.uid == 0 || caller.owner.uid == self.admin_uid
    }

    pub(crate) fn require(&self, caller: &Caller, right: Right<'_>) -> Outcome {
        let (uid, user) = (caller.owner.uid, &caller.owner.user);
        let why = match right {
            Right::Administer(_) | Right::Manage(_) | Right::SubmitTo(_)
                if self.is_admin(caller) =>
            {
                return Ok(());
            }
            Right::Manage(job) | Right::Enter(job) if uid == 0 || uid == job.owner.uid => {
                return Ok(());
            }
            Right::SubmitTo(Partition { allow_groups, .. })
                if allow_groups.is_empty()
                    || allow_groups.iter().any(|group| caller.groups.contains(group)) =>
            {
                return Ok(());
            }
            Right::Administer(deed) => format!("only an admin may {deed}"),
            Right::Manage(job) | Right::Enter(job) => {
                format!("job {} belongs to {}", job.display_id(), job.owner.user)
            }
            Right::SubmitTo(Partition { name, allow_groups, .. }) => {
                format!(
                    "partition {name} is for the groups {}, and {user} is in none of them",
                    join(allow_groups, ", ")
                )
            }
        };
        Err(RefusalKind::Denied.because(format!("Access/permission denied: {why}")))
    }
}
