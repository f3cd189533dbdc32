//! What the driver tells the HTTP server unasked. All of it has been committed.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use prometheus::{Histogram, HistogramOpts, HistogramVec, Registry, exponential_buckets};
use rota_common::bearer::Bearer;
use rota_common::cluster::NodeView;
use rota_common::job::Job;
use rota_common::staging::Digest;
use rota_common::value::Span;
use rota_core::{Changes, Core};
use tokio::sync::{broadcast, watch};

/// A reader that falls further behind is told so. The driver never waits for one.
const BACKLOG: usize = 16_384;
const WAITS: [f64; 11] =
    [0.1, 1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 43_200.0, 86_400.0, 259_200.0];

pub struct Change {
    pub record: Record,
    /// For the first reader to fill, so that the others need not encode it again.
    pub encoded: OnceLock<String>,
}

pub enum Record {
    Job(Box<Job>),
    Node(Box<NodeView>),
}

#[derive(Clone)]
pub struct Feed {
    bearers: watch::Sender<HashMap<Digest, Bearer>>,
    changes: broadcast::Sender<Arc<Change>>,
    timings: Registry,
    scheduling: Histogram,
    commits: Histogram,
    waits: HistogramVec,
}

impl Feed {
    /// Some may have expired.
    pub fn bearers(&self) -> watch::Receiver<HashMap<Digest, Bearer>> {
        self.bearers.subscribe()
    }

    pub fn changes(&self) -> broadcast::Receiver<Arc<Change>> {
        self.changes.subscribe()
    }

    pub fn timings(&self) -> &Registry {
        &self.timings
    }

    pub(crate) fn new(core: &Core) -> prometheus::Result<Self> {
        let brief = exponential_buckets(0.000_1, 2.0, 15)?;
        let options = |name: &str, help: &str, ends: &[f64]| {
            HistogramOpts::new(name, help).buckets(ends.into())
        };
        let feed = Self {
            bearers: watch::Sender::default(),
            changes: broadcast::Sender::new(BACKLOG),
            timings: Registry::new(),
            scheduling: Histogram::with_opts(options(
                "rota_scheduling_duration_seconds",
                "Time that the controller took to apply a group of events and start jobs.",
                &brief,
            ))?,
            commits: Histogram::with_opts(options(
                "rota_commit_duration_seconds",
                "Time that a group of changes took to reach the disk.",
                &brief,
            ))?,
            waits: HistogramVec::new(
                options(
                    "rota_job_wait_seconds",
                    "Time from when a job became eligible until it started.",
                    &WAITS,
                ),
                &["partition"],
            )?,
        };
        feed.timings.register(Box::new(feed.scheduling.clone()))?;
        feed.timings.register(Box::new(feed.commits.clone()))?;
        feed.timings.register(Box::new(feed.waits.clone()))?;
        feed.set_bearers(core.bearers());
        Ok(feed)
    }

    pub(crate) fn set_bearers(&self, bearers: &[Bearer]) {
        self.bearers.send_replace(bearers.iter().map(|it| (it.digest, it.clone())).collect());
    }

    /// `took` is for deciding on the changes, and for committing them.
    pub(crate) fn committed(&self, core: &Core, changes: &Changes, took: [Duration; 2]) {
        self.scheduling.observe(took[0].as_secs_f64());
        self.commits.observe(took[1].as_secs_f64());
        changes.bearers.iter().for_each(|bearers| self.set_bearers(bearers));
        if self.changes.receiver_count() == 0 {
            return;
        }
        let jobs =
            changes.superseded.iter().chain(&changes.jobs).cloned().map(Box::new).map(Record::Job);
        let nodes = changes
            .nodes
            .iter()
            .filter_map(|it| core.node(&it.name))
            .map(Box::new)
            .map(Record::Node);
        for record in jobs.chain(nodes) {
            let _ = self.changes.send(Arc::new(Change { record, encoded: OnceLock::new() }));
        }
    }

    pub(crate) fn started(&self, partition: &str, waited: Span) {
        self.waits.with_label_values(&[partition]).observe(Duration::from(waited).as_secs_f64());
    }
}
