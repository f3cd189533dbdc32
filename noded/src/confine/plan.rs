//! What the daemon decides about a step, for its supervisor to carry out.

use rota_common::id::StepKey;
use rota_common::value::Memory;
use serde::{Deserialize, Serialize};

use super::cgroup::Tree;

/// All that a supervisor needs to build a [`Cell`](super::Cell).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub(super) key: StepKey,
    /// The name of this node's instance.
    pub(super) instance: String,
    pub(super) node: rota_common::Name,
    pub(super) tree: Option<Tree>,
    pub(super) job: Limits,
    /// Only what is narrower than the job's.
    pub(super) step: Limits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Limits {
    pub memory: Option<Memory>,
    pub processes: Option<u32>,
}
