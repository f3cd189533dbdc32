//! The periodic health check.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use rota_common::wire::node::FromNode;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::hooks::{self, Hook};
use super::node::Node;
use super::uplink::Uplink;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Health {
    /// None before the first check.
    verdict: RefCell<Option<Result<(), String>>>,
    /// Starts a check at once.
    pub settings_known: Notify,
}

impl Health {
    /// Repeats the verdict on a new link.
    pub fn linked(&self, uplink: &Uplink) {
        if let Some(verdict) = self.verdict.borrow().clone() {
            uplink.send(FromNode::Health(verdict.err()));
        }
    }
}

impl Node {
    /// With no check set the node is healthy, so taking a failing check away returns it to service.
    pub async fn check_health(self: Rc<Self>) {
        self.health.settings_known.notified().await;
        loop {
            let hooks = self.ledger.borrow().settings().hooks.clone();
            let verdict = hooks::run(Hook::HealthCheck, &hooks, &self.name, &self.site).await;
            let before = self.health.verdict.replace(Some(verdict.clone()));
            if before.as_ref() != Some(&verdict) {
                match &verdict {
                    Err(why) => warn!("{why}"),
                    Ok(()) if before.is_some() => info!("the health check passes again"),
                    Ok(()) => {}
                }
                self.uplink.send(FromNode::Health(verdict.err()));
            }
            let interval = Duration::from(hooks.health_check_interval).max(SHORTEST_INTERVAL);
            let _ = tokio::time::timeout(interval, self.health.settings_known.notified()).await;
        }
    }
}
