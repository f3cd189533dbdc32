//! After a job's last step on this node, and before its release: results and logs go to the
//! controller, and the stage is removed. After a restart all of it is simply done again.

use std::collections::BTreeSet;
use std::fs;
use std::rc::Rc;
use std::time::Duration;

use rota_common::job::Allocation;
use rota_common::staging::{as_path, path_below};
use rota_common::wire::node::NodeSettings;
use rota_common::wire::request::JobSteps;
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::PAUSE;
use super::folders::{self, Folders};
use crate::courier::{Collection, Errand, Report};
use crate::daemon::node::{Node, remove};

const NOTE_WITHIN: Duration = Duration::from_secs(30);
/// Each try reads all the results, to measure them.
const PAUSE_FOR_ROOM: Duration = Duration::from_secs(5);

impl Node {
    /// `is_wanted` is false for a run that the controller has given up.
    pub async fn stage_out(self: Rc<Self>, job: Box<Allocation>, is_wanted: bool) {
        let run = job.run;
        self.stop_preparing(run).await;
        let sent = if is_wanted { self.send_home(&job).await } else { Ok(()) };
        if let Err(why) = &sent {
            warn!("job {}: {}", run.job, rota_common::text::printable(why));
        }
        if job.spec.staging.is_some() {
            let (folders, stage) = (Folders::of(&self.spool.paths), self.spool.paths.stage(run));
            remove(&folders.ready(run));
            if sent.is_err() && fs::rename(&stage, folders.unsent(run)).is_ok() {
                let _ = folders::touch(&folders.unsent(run));
            }
            folders::remove(stage).await;
        }
        self.update(|ledger| ledger.staged_out(run));
    }

    /// It waits for the controller for as long as that is away.
    async fn send_home(&self, job: &Allocation) -> Result<(), String> {
        let limit = self.ledger.borrow().settings().staging.timeout;
        let (mut left, mut lack) = (Duration::from(limit), String::new());
        while !self.is_disowned.get() {
            let Ok(found) = self.record(job.run, true).await else {
                sleep(PAUSE).await;
                continue;
            };
            let Some(collection) = found.and_then(|found| self.collection(&found)) else { break };
            let (began, errand) = (Instant::now(), Errand::Collect(collection.clone()));
            match timeout(left, self.send_courier(&job.owner, errand)).await {
                Ok(Report::Done) => break,
                Ok(Report::Failed(why)) => return Err(why),
                Ok(Report::TryAgain(_)) => sleep(PAUSE).await,
                Ok(Report::NoRoom(why)) if !left.is_zero() => {
                    lack = format!(", in a wait for room: {why}");
                    sleep(PAUSE_FOR_ROOM.min(left)).await;
                }
                Ok(Report::NoRoom(_)) | Err(_) => {
                    let why = format!(
                        "sending the results and logs took over {limit}, the timeout in [staging]{lack}"
                    );
                    let errand = Errand::GiveUp(collection, why.clone());
                    let _ = timeout(NOTE_WITHIN, self.send_courier(&job.owner, errand)).await;
                    return Err(why);
                }
            }
            left = left.saturating_sub(began.elapsed());
        }
        Ok(())
    }

    /// None if this node has nothing to send.
    fn collection(&self, found: &JobSteps) -> Option<Collection> {
        let (job, logs) = (&found.job, self.logs_here(found));
        let node = job.shares().iter().position(|share| share.node == self.name)? as u32;
        let values = job.pattern_values();
        let outputs = job.spec.staging.iter().flat_map(|staging| &staging.outputs);
        let results: BTreeSet<_> =
            outputs.filter_map(|it| path_below(&it.expand(&values))).collect();
        // Where the working directory is shared, every node would send the same.
        let work_dir = (node == 0).then(|| as_path(&job.spec.work_dir).to_owned());
        let NodeSettings { staging: limits, ships_logs, .. } = *self.ledger.borrow().settings();
        let unsent = Folders::of(&self.spool.paths).unsent(job.run_id());
        let refuge = logs.stage.as_ref().map(|_| {
            format!(
                "the node keeps the job's stage for {}, as {}, unless its machine goes off",
                limits.keep,
                unsent.display()
            )
        });
        (!results.is_empty() || !logs.files.is_empty()).then(|| Collection {
            run: job.run_id(),
            node,
            log_limit: limits.log_limit.bytes(),
            folders: logs.stage.iter().cloned().chain(work_dir).collect(),
            refuge,
            awaits_room: ships_logs && !results.is_empty(),
            results: results.into_iter().collect(),
            logs,
        })
    }
}
