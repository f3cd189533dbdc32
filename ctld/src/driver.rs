//! The one task that owns the state. What arrives during a commit joins the next, so load makes
//! commits larger and not more numerous.

use std::collections::HashMap;
use std::future;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::unistd::geteuid;
use rota_common::config::Config;
use rota_common::value::Timestamp;
use rota_common::wire::frame::{self, Packed};
use rota_common::wire::node::{FromNode, ToNode};
use rota_common::wire::request::{Caller, Command, Query, RefusalKind, Reply, Request};
use rota_core::{Batch, ClientId, Core, Effect, Input, LinkId};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::time::{sleep, timeout};
use tracing::{error, info};

use crate::back_office;
use crate::clock::Clock;
use crate::depot::Depot;
use crate::feed::Feed;
use crate::history;
use crate::links::Event;
use crate::mail::Mailer;
use crate::outbox::Outbox;
use crate::payloads::Payloads;
use crate::rotation::Rotation;
use crate::store::{self, Store};

/// The most events in one commit.
const GROUP: usize = 1024;
/// From one try of a store that has failed to the next.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Queries are answered for so long, and then scheduling gets its turn again.
const QUERY_TURN: Duration = Duration::from_millis(1);
/// Timers are in wall time, which may be set forward while the driver sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

const PURGE_PAUSE: Duration = Duration::from_millis(100);

pub struct Driver {
    core: Core,
    clock: Clock,
    store: Store,
    config_path: PathBuf,
    links: HashMap<LinkId, Outbox>,
    /// They wait for a moment when all that is in memory is on disk.
    queries: Rotation<(ClientId, Caller, Query)>,
    payloads: Payloads,
    mailer: Mailer,
    back_office: Handle,
    /// For the answers of the provider.
    events: Sender<Event>,
    next_purge: Instant,
    /// None without an HTTP server.
    feed: Option<Feed>,
}

impl Driver {
    pub async fn start(
        mut store: Store,
        config: Config,
        config_path: PathBuf,
        events: Sender<Event>,
    ) -> Result<Self> {
        let core = load(&mut store, config).await?;
        let (links, queries, payloads) = Default::default();
        Ok(Self {
            core,
            clock: Clock::start(),
            store,
            config_path,
            links,
            queries,
            payloads,
            mailer: Mailer::start(),
            back_office: back_office::open()?,
            events,
            next_purge: Instant::now(),
            feed: None,
        })
    }

    pub fn open_feed(&mut self) -> Result<Feed> {
        Ok(self.feed.insert(Feed::new(&self.core)?).clone())
    }

    pub async fn run(mut self, mut inbox: Receiver<Event>, depot: &Depot) -> Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (mut hangup, mut events) = (signal(SignalKind::hangup())?, Vec::new());
        loop {
            if let Err(failure) = self.turn(&mut events).await {
                tokio::select! {
                    () = self.recover(&failure, &mut inbox) => continue,
                    _ = terminate.recv() => return Err(failure),
                    _ = interrupt.recv() => return Err(failure),
                }
            }
            depot.configure(self.core.config().staging);
            let wake =
                self.core.next_wake().map_or(LONGEST_SLEEP, |at| (at - Timestamp::now()).into());
            let wake = match self.core.config().history_age {
                Some(_) => wake.min(self.next_purge.saturating_duration_since(Instant::now())),
                None => wake,
            };
            let busy = wake.is_zero() || !self.queries.is_empty();
            tokio::select! {
                biased;
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hangup.recv() => self.reload_config(),
                _ = inbox.recv_many(&mut events, GROUP) => {}
                () = tokio::task::yield_now(), if busy => {}
                () = sleep(wake.min(LONGEST_SLEEP)), if !busy => {}
            }
        }
        info!("the controller stops; jobs go on");
        self.core.save_usage();
        self.turn(&mut events).await?;
        self.store.close().await
    }

    async fn turn(&mut self, events: &mut Vec<Event>) -> Result<()> {
        let began = Instant::now();
        for event in events.drain(..) {
            self.take(event).await?;
        }
        let now = self.now();
        self.core.advance(now);
        let Batch { changes, effects } = self.core.take_batch();
        if !changes.is_empty() {
            let decided = Instant::now();
            self.store.commit(&changes).await?;
            if let Some(feed) = &self.feed {
                feed.committed(&self.core, &changes, [decided - began, decided.elapsed()]);
            }
            self.payloads.keep(changes.blobs);
        }
        for effect in effects {
            self.carry_out(effect).await?;
        }
        let began = Instant::now();
        while began.elapsed() < QUERY_TURN
            && let Some((client, caller, query)) = self.queries.pop()
        {
            self.answer(now, client, &caller, query).await?;
        }
        self.purge().await
    }

    /// A backlog is worked off in slices, with pauses that leave most of the time to scheduling.
    async fn purge(&mut self) -> Result<()> {
        let Some(age) =
            self.core.config().history_age.filter(|_| Instant::now() >= self.next_purge)
        else {
            return Ok(());
        };
        let before = Timestamp(Timestamp::now().0.saturating_sub_unsigned(age.0));
        let more = self.store.purge(before, |script| self.core.uses_script(script)).await?;
        self.next_purge = Instant::now()
            + if more { PURGE_PAUSE } else { LONGEST_SLEEP.min(age.into()).max(PURGE_PAUSE) };
        Ok(())
    }

    fn reload_config(&mut self) {
        let (now, config) = (self.now(), self.read_config());
        self.core.reload(now, config);
    }

    fn read_config(&self) -> Result<Box<Config>, String> {
        Config::load(&self.config_path).map(Box::new).map_err(|error| error.to_string())
    }

    /// The core hears of a jump before it sees the new time.
    fn now(&mut self) -> Timestamp {
        let (now, jump) = self.clock.read();
        if let Some(by) = jump {
            self.core.clock_was_set(now, by);
        }
        now
    }

    fn handle(&mut self, input: Input) {
        let now = self.now();
        self.core.handle(now, input);
    }

    /// Memory may be ahead of the disk, so it is thrown away. To nodes and commands this is a restart,
    /// which lasts until the store takes writes again, and whose cause they are told.
    async fn recover(&mut self, failure: &anyhow::Error, inbox: &mut Receiver<Event>) {
        let mut why = store::describe(failure);
        error!("{why}; jobs go on, and the controller waits for this to be mended");
        self.links.drain().for_each(|(_, outbox)| turn_away(&outbox, &why));
        self.queries = Rotation::default();
        loop {
            let _ = timeout(RETRY_AFTER, async {
                while let Some(event) = inbox.recv().await {
                    if let Event::Opened { outbox, .. } = event {
                        turn_away(&outbox, &why);
                    }
                }
            })
            .await;
            match self.reload().await.map_err(|error| store::describe(&error)) {
                Ok(()) => return info!("the database takes writes again"),
                Err(now) if now != why => {
                    error!("{now}");
                    why = now;
                }
                Err(_) => {}
            }
        }
    }

    async fn reload(&mut self) -> Result<()> {
        self.store.revive().await?;
        self.core = load(&mut self.store, self.core.config().clone()).await?;
        self.clock = Clock::start();
        self.feed.iter().for_each(|feed| feed.set_bearers(self.core.bearers()));
        Ok(())
    }

    async fn take(&mut self, event: Event) -> Result<()> {
        let input = match event {
            Event::Opened { link, name, hello, outbox } => {
                self.links.insert(link, outbox);
                Input::Opened { link, name, hello }
            }
            Event::Provider(answer) => *answer,
            Event::Closed(link) => {
                self.links.remove(&link);
                Input::Closed(link)
            }
            Event::Report { link, report: FromNode::Hangup(call) } => {
                Input::Hangup(ClientId { link, call })
            }
            Event::Report { link, report } => Input::Report { link, report },
            Event::Call { client, .. } if !self.links.contains_key(&client.link) => return Ok(()),
            Event::Call { client, caller, request: Ok(request) } => {
                return self.take_call(client, caller, request).await;
            }
            Event::Call { client, request: Err(error), .. } => {
                let why = format!(
                    "the controller cannot read this request ({error}); is the command of a newer release?"
                );
                self.reply(client, &Reply::Refused(RefusalKind::Invalid.because(why)), true);
                return Ok(());
            }
        };
        self.handle(input);
        Ok(())
    }

    async fn take_call(
        &mut self,
        client: ClientId,
        caller: Caller,
        request: Request,
    ) -> Result<()> {
        if let Err(refusal) = request.check_size() {
            self.reply(client, &Reply::Refused(refusal), true);
            return Ok(());
        }
        let forgotten = self.core.forgotten(&request);
        if !forgotten.is_empty() {
            let recalled = self.store.recall(&forgotten).await?;
            self.handle(Input::Recall(recalled));
        }
        let input = match request {
            Request::Query(query) => {
                self.queries.push(caller.owner.uid, (client, caller, query));
                return Ok(());
            }
            Request::Command { command: Command::Reconfigure, .. } => {
                Input::Reconfigure { client, caller, config: self.read_config() }
            }
            Request::Command { token, command } => {
                // A retry of a job that was stored must get its id, however full the disk is now.
                if matches!(command, Command::Submit(_))
                    && !self.core.has_seen(token, &caller)
                    && let Err(refusal) = self.store.check_room()
                {
                    self.reply(client, &Reply::Refused(refusal), true);
                    return Ok(());
                }
                Input::Command { client, caller, token, command }
            }
            Request::Watch { job, until_started, lease } => {
                Input::Watch { client, caller, job, until_started, lease }
            }
            Request::StartStep { token, step } => Input::StartStep { client, caller, token, step },
        };
        self.handle(input);
        Ok(())
    }

    async fn carry_out(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Send { link, message } => self.send(link, message),
            Effect::Launch { link, mut launch, payload } => {
                if let Some(stored) = payload {
                    launch.payload = Some(self.payloads.load(&mut self.store, stored).await?);
                }
                self.send(link, ToNode::Launch(launch));
            }
            Effect::Close(link) => drop(self.links.remove(&link)),
            Effect::Reply { client, reply, last } => self.reply(client, &reply, last),
            Effect::ReplyWithStep { client, step } => {
                let step = self.store.step(step).await?;
                self.reply(client, &Reply::StepEnded(Box::new(step)), true);
            }
            Effect::Mail(letter) => self.mailer.send(&self.core.config().mail_program, letter),
            Effect::Power(order) => {
                let elastic = &self.core.config().elastic;
                crate::provider::carry_out(elastic, &self.config_path, order, &self.events)
            }
            Effect::Started { partition, waited } => {
                self.feed.iter().for_each(|feed| feed.started(&partition, waited))
            }
            Effect::Log(line) => info!("{}", rota_common::text::printable(&line)),
        }
        Ok(())
    }

    async fn answer(
        &mut self,
        now: Timestamp,
        client: ClientId,
        caller: &Caller,
        query: Query,
    ) -> Result<()> {
        let reply = match query {
            Query::History { query, after } => {
                let readers = self.store.readers();
                self.reply_later(
                    client,
                    async move { history::page(&readers, &query, after).await },
                );
                return Ok(());
            }
            Query::Script(named) => {
                let jobs = self.store.recall(std::slice::from_ref(&named)).await?;
                match self.core.script_of(caller, &named, jobs.first()) {
                    Ok(script) => Reply::Script(self.store.blob(script).await?),
                    Err(refusal) => Reply::Refused(refusal),
                }
            }
            query => self.core.query(now, caller, query),
        };
        if is_long(&reply) {
            self.reply_later(client, future::ready(reply));
        } else {
            self.reply(client, &reply, true);
        }
        Ok(())
    }

    fn reply_later(&self, client: ClientId, reply: impl Future<Output = Reply> + Send + 'static) {
        let Some(long) = self.links.get(&client.link).map(|outbox| outbox.long.clone()) else {
            return;
        };
        self.back_office.spawn(async move { drop(long.send(packed(client, &reply.await, true))) });
    }

    fn reply(&self, client: ClientId, reply: &Reply, last: bool) {
        self.send(client.link, packed(client, reply, last));
    }

    /// A link that has gone says so with an event of its own.
    fn send(&self, link: LinkId, message: ToNode) {
        self.links.get(&link).map(|outbox| outbox.prompt.send(message));
    }
}

/// Whether encoding it takes longer than handing it to another thread.
fn is_long(reply: &Reply) -> bool {
    let rows = match reply {
        Reply::Jobs(page) => page.items.len(),
        Reply::Steps(page) => page.items.len(),
        Reply::Priorities(page) => page.items.len(),
        Reply::Cluster(cluster) => cluster.nodes.len(),
        _ => 0,
    };
    rows > 100
}

fn turn_away(outbox: &Outbox, why: &str) {
    let _ = outbox.prompt.send(ToNode::TurnedAway(format!("its database has failed: {why}")));
}

/// A reply that is too large for a frame would take the whole link down with it.
fn packed(client: ClientId, reply: &Reply, last: bool) -> ToNode {
    let reply = Packed::new(reply);
    if reply.size() < frame::LIMIT - 1024 {
        return ToNode::Reply { id: client.call, reply, last };
    }
    let why = format!(
        "the answer has {} bytes, and the limit is {}; ask for less at a time",
        reply.size(),
        frame::LIMIT
    );
    packed(client, &Reply::Refused(RefusalKind::Unavailable.because(why)), true)
}

async fn load(store: &mut Store, config: Config) -> Result<Core> {
    let saved = store.load().await.map_err(store::advise)?;
    info!("loaded {} jobs of cluster {}", saved.jobs.len(), config.cluster);
    Ok(Core::restore(Timestamp::now(), config, geteuid().as_raw(), saved))
}
