//! Between a command and the node daemon of its host, and from there to other nodes.
//!
//! A command sends a [`Call`] and reads [`Answer`]s until one is the last. It may then make another
//! call on the same connection. Closing the connection before that hangs up on the call.

use serde::{Deserialize, Serialize};

use super::frame::Packed;
use super::request::{Refusal, Reply, Request};
use crate::Name;
use crate::id::StepKey;
use crate::step::Usage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub version: u32,
    pub target: Target,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    Controller(Packed<Request>),
    Node { node: Name, request: NodeRequest },
}

/// Only a step's owner and root may ask.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NodeRequest {
    /// After [`Answer::Attached`] the connection is a [`Channel`](super::channel::Channel) to the step's
    /// supervisor, and replaces any earlier one. The node waits a while for a launch that is on its way.
    Attach(StepKey),
    Usage(StepKey),
}

/// The first frame on a link between two nodes. It is answered like a [`Call`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerCall {
    /// From the kernel of the calling host.
    pub uid: u32,
    pub request: NodeRequest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Controller {
        reply: Packed<Reply>,
        last: bool,
    },
    Attached,
    Usage(Usage),
    /// The controller or the node cannot be reached, for this reason. The call is over, and may or
    /// may not have had its effect: make it again.
    Unreachable(String),
    Refused(Refusal),
}
