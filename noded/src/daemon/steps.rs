//! Starts a step's supervisor, talks to it, and learns how the step ended.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rota_common::id::{StepId, StepKey};
use rota_common::job::{Cause, Exit};
use rota_common::link;
use rota_common::step::{Outcome, Usage};
use rota_common::wire::frame;
use rota_common::wire::node::Launch;
use tokio::io::{AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::sleep;
use tracing::warn;

use super::node::{Node, remove};
use crate::control::{Assignment, FromSupervisor, ToSupervisor};
use crate::folder::Folder;
use crate::ledger::Order;
use crate::spool::{Paths, Progress};
use crate::supervisor::UNKILLABLE_AFTER;
use crate::sys;

/// A step that has not begun can safely be given to another supervisor.
const MOST_SPAWNS: usize = 3;

enum Errand {
    Order(Order),
    Attach(OwnedFd),
    Usage(oneshot::Sender<Usage>),
}

/// Errands wait here while the supervisor starts or is being looked for.
#[derive(Clone)]
pub struct Supervisor(mpsc::UnboundedSender<Errand>);

type Errands = mpsc::UnboundedReceiver<Errand>;
/// Those who wait for the usage, in the order of asking.
type Askers = std::cell::RefCell<VecDeque<oneshot::Sender<Usage>>>;

impl Supervisor {
    pub fn tell(&self, order: Order) {
        let _ = self.0.send(Errand::Order(order));
    }

    pub fn attach(&self, connection: OwnedFd) {
        let _ = self.0.send(Errand::Attach(connection));
    }

    pub async fn usage(&self) -> Option<Usage> {
        let (sender, usage) = oneshot::channel();
        let _ = self.0.send(Errand::Usage(sender));
        usage.await.ok()
    }
}

impl Node {
    /// Without a launch, it takes up a step that is already in the spool.
    pub fn supervise(self: &Rc<Self>, key: StepKey, launch: Option<Box<Launch>>) {
        let (sender, mut errands) = mpsc::unbounded_channel();
        self.supervisors.borrow_mut().insert(key, Supervisor(sender));
        let node = self.clone();
        spawn_local(async move {
            let outcome = node.follow(key, launch, &mut errands).await.unwrap_or_else(|error| {
                let error = format!("cannot run step {key}: {error:#}");
                node.update(|ledger| ledger.drain(error.clone()));
                node.failure(error)
            });
            node.supervisors.borrow_mut().remove(&key);
            node.confiner.borrow_mut().step_ended(key);
            node.update(|ledger| ledger.step_ended(key, outcome));
        });
    }

    /// An error is the node's fault.
    async fn follow(
        self: &Rc<Self>,
        key: StepKey,
        launch: Option<Box<Launch>>,
        errands: &mut Errands,
    ) -> Result<Outcome> {
        let mut connection = None;
        if let Some(launch) = launch {
            let assignment = self.assign(launch).await?;
            let record = self.spool.add_step(&assignment).context("cannot write to the spool")?;
            connection = Some(self.spawn(record).await?);
        }
        let (mut spawns, mut pause) = (1, Duration::from_millis(1));
        loop {
            if let Some(connection) = connection.take().or_else(|| self.call_back(key))
                && let Some(outcome) = self.converse(connection, errands).await
            {
                return Ok(outcome);
            }
            match self.spool.left_behind(key) {
                Ok(Some(Progress::Ended(outcome))) => return Ok(outcome),
                Ok(Some(Progress::NotBegun)) if spawns < MOST_SPAWNS => {
                    spawns += 1;
                    connection = Some(self.spawn(self.spool.reopen(key)?).await?);
                }
                Ok(Some(Progress::NotBegun)) => bail!("its supervisor could not be started"),
                Ok(Some(Progress::Exited(outcome))) => return Ok(self.sweep(key, outcome).await),
                Ok(None) => {}
                // Out of descriptors, which says nothing about the step.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                }
                Ok(Some(Progress::Begun)) | Err(_) => {
                    warn!("the supervisor of step {key} is gone");
                    let outcome = self.failure(format!("the supervisor of step {key} died"));
                    return Ok(self.sweep(key, outcome).await);
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    async fn assign(&self, launch: Box<Launch>) -> Result<Assignment> {
        let owner = &launch.job.owner;
        let account = self.accounts.get(owner.uid, owner.gid).await.map_err(anyhow::Error::msg)?;
        let ledger = self.ledger.borrow();
        let settings = ledger.settings();
        Ok(Assignment {
            plan: self.confiner.borrow_mut().plan(&launch, settings)?,
            launch,
            login: account.login.clone(),
            spool: self.spool.paths.clone(),
            site: self.site.clone(),
            kill_wait: settings.kill_wait,
            attach_within: settings.node_timeout,
            thread_variables: settings.thread_variables,
        })
    }

    async fn spawn(&self, record: File) -> io::Result<UnixStream> {
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        let spawner = self.spawner(None)?;
        if spawner.spawn(record.as_fd(), far.as_fd()).await.is_err() {
            warn!("the process that starts jobs is gone; starting another");
            self.spawner(Some(&spawner))?.spawn(record.as_fd(), far.as_fd()).await?;
        }
        near.set_nonblocking(true)?;
        UnixStream::from_std(near)
    }

    /// Reaches a supervisor that has lost its connection. It accepts at once, so this never blocks.
    fn call_back(&self, key: StepKey) -> Option<UnixStream> {
        let folder = Folder::open(&self.spool.paths.steps()).ok()?;
        let path = folder.short_path(&Paths::socket_name(key));
        let connection = std::os::unix::net::UnixStream::connect(path).ok()?;
        connection.set_nonblocking(true).ok()?;
        UnixStream::from_std(connection).ok()
    }

    /// None if the connection ended before the step did.
    async fn converse(
        self: &Rc<Self>,
        mut connection: UnixStream,
        errands: &mut Errands,
    ) -> Option<Outcome> {
        let (input, output) = connection.split();
        let askers = Askers::default();
        tokio::select! {
            biased;
            outcome = self.listen(input, &askers) => outcome,
            never = speak(output, errands, &askers) => match never {},
        }
    }

    async fn listen(self: &Rc<Self>, input: ReadHalf<'_>, askers: &Askers) -> Option<Outcome> {
        let mut input = BufReader::with_capacity(512, input);
        loop {
            match link::read(&mut input).await {
                Ok(FromSupervisor::Ended(outcome)) => return Some(outcome),
                Ok(FromSupervisor::Drain(reason)) => self.update(|ledger| ledger.drain(reason)),
                Ok(FromSupervisor::Usage(usage)) => {
                    let _ = askers.borrow_mut().pop_front().map(|asker| asker.send(usage));
                }
                Err(error) if error.kind() == ErrorKind::InvalidData => {}
                Err(_) => return None,
            }
        }
    }

    /// Does what a dead supervisor no longer can.
    async fn sweep(self: &Rc<Self>, key: StepKey, outcome: Outcome) -> Outcome {
        let cleanup = self.confiner.borrow_mut().step_lost(key);
        if let Ok(Err(error)) = spawn_blocking(move || cleanup.run(UNKILLABLE_AFTER)).await {
            self.update(|ledger| ledger.drain(format!("cannot end step {key}: {error}")));
        }
        remove(&self.spool.paths.steps().join(Paths::socket_name(key)));
        if key.step == StepId::Batch {
            remove(&self.spool.paths.script(key.run));
        }
        outcome
    }

    fn failure(&self, error: String) -> Outcome {
        let cause = Cause::NodeFailed { node: self.name.clone(), error };
        Outcome { cause, exit: Exit::code(1), ..Outcome::default() }
    }
}

/// After a failed write it takes no more errands, and leaves the verdict to the reading side.
async fn speak(mut output: WriteHalf<'_>, errands: &mut Errands, askers: &Askers) -> Infallible {
    while let Some(errand) = errands.recv().await {
        let (message, connection) = match errand {
            Errand::Order(order) => (ToSupervisor::Order(order), None),
            Errand::Attach(connection) => (ToSupervisor::Attach, Some(connection)),
            Errand::Usage(asker) => {
                askers.borrow_mut().push_back(asker);
                (ToSupervisor::Usage, None)
            }
        };
        if send(&mut output, &message, connection).await.is_err() {
            break;
        }
    }
    std::future::pending().await
}

async fn send(
    output: &mut WriteHalf<'_>,
    message: &ToSupervisor,
    connection: Option<OwnedFd>,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    frame::append(&mut bytes, message)?;
    let (socket, fd) = (output.as_ref(), connection.as_ref().map(AsRawFd::as_raw_fd));
    let start = || sys::send_with(socket.as_fd(), &bytes, fd.as_slice());
    let sent = socket.async_io(Interest::WRITABLE, start).await?;
    output.write_all(&bytes[sent..]).await
}
