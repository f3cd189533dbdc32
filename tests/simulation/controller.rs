//! The controller's driver: it takes what has arrived, commits, and only then acts. It may die at any
//! point of that.

use std::collections::BTreeSet;

use rota_common::id::StepId;
use rota_common::value::Span;
use rota_common::wire::node::{FromNode, ToNode};
use rota_common::wire::request::{Reply, Request};
use rota_core::{Batch, ClientId, Core, Effect, Input, LinkId};

use crate::network::{Down, Up};
use crate::reload::Picture;
use crate::trace::brief;
use crate::world::{Event, HOSTS, World};

pub struct Controller {
    pub core: Core,
    /// What a controller would answer that started from the store as it is now.
    pub reloaded: Option<Picture>,
    links: BTreeSet<LinkId>,
    inbox: Vec<(LinkId, Up)>,
    next_turn: Option<Span>,
    /// That of its clock at the latest commit.
    skew: i64,
}

impl Controller {
    pub fn accept(&mut self, link: LinkId) {
        self.links.insert(link);
    }
}

impl World {
    fn ctld(&mut self) -> &mut Controller {
        self.controller.as_mut().unwrap()
    }

    pub fn start_controller(&mut self) {
        self.note(|| "the controller starts".into());
        self.controller = Some(Controller {
            core: Core::restore(self.wall(), self.config.clone(), 0, self.store.load()),
            reloaded: None,
            links: BTreeSet::new(),
            inbox: Vec::new(),
            next_turn: None,
            skew: self.skew,
        });
        self.turn_in(Span(0));
    }

    pub fn crash_controller(&mut self, when: &'static str) {
        let Some(controller) = self.controller.take() else { return };
        self.count(when);
        self.note(|| format!("FAULT {when}"));
        if controller.skew != self.skew {
            self.audit.clock_jumped_unseen();
        }
        controller.links.into_iter().for_each(|link| self.sever(link));
        let outage = self.dice.up_to(60);
        self.after(outage, Event::StartController);
    }

    pub fn controller_reads(&mut self, link: LinkId, message: Up) {
        let Some(controller) = self.controller.as_mut().filter(|it| it.links.contains(&link))
        else {
            return;
        };
        let is_beat = matches!(message, Up::Report(FromNode::Heartbeat(_)));
        controller.inbox.push((link, message));
        if is_beat {
            self.send_down(link, Down::Order(ToNode::Heartbeat));
        }
        // The last commit takes its time, so inputs gather.
        let delay = self.dice.millis(0..self.weather.latency);
        self.turn_in(delay);
    }

    fn turn_in(&mut self, delay: Span) {
        let at = self.now + delay;
        if self.ctld().next_turn.is_none_or(|next| at < next) {
            self.ctld().next_turn = Some(at);
            self.after(delay, Event::Turn);
        }
    }

    pub fn turn(&mut self) {
        let (now, wall, skew) = (self.now, self.wall(), self.skew);
        let Some(controller) = self.controller.as_mut().filter(|it| it.next_turn == Some(now))
        else {
            return;
        };
        controller.next_turn = None;
        if controller.skew != skew {
            controller.core.clock_was_set(wall, skew - controller.skew);
        }
        for (link, message) in std::mem::take(&mut controller.inbox) {
            self.take(link, message);
        }
        self.ctld().core.advance(wall);
        let wake = self.ctld().core.next_wake();
        assert!(wake.is_none_or(|wake| wake > wall), "the core goes round in circles");
        let Batch { changes, effects } = self.ctld().core.take_batch();
        let crashes = !changes.is_empty()
            && self.is_stormy()
            && self.dice.percent(self.weather.crashes_at_commit);
        if crashes && self.dice.percent(50) {
            return self.crash_controller("controller crashes before a commit");
        }
        self.ctld().skew = skew;
        if !changes.is_empty() {
            self.count("commits");
            self.store.commit(&changes);
            self.audit_commit(&changes);
            self.store.journal.push(changes);
            self.ctld().reloaded = None;
        }
        self.compare_with_reloaded();
        let done = if crashes { self.dice.index(effects.len() + 1) } else { effects.len() };
        effects.into_iter().take(done).for_each(|effect| self.carry_out(effect));
        if crashes {
            self.crash_controller("controller crashes after a commit");
        } else if let Some(wake) = wake {
            self.turn_in(wake - wall);
        }
    }

    fn take(&mut self, link: LinkId, message: Up) {
        let (name, wall) = (HOSTS[self.link(link).host], self.wall());
        if !matches!(message, Up::Report(FromNode::Heartbeat(_))) {
            self.note(|| format!("{name}#{} > ctld {}", link.0, brief(&message)));
        }
        let input = match message {
            Up::Report(FromNode::Hello(hello)) => Input::Opened { link, name: name.into(), hello },
            Up::Report(FromNode::Hangup(call)) => Input::Hangup(ClientId { link, call }),
            Up::Report(report) => Input::Report { link, report },
            Up::Closed => {
                self.ctld().links.remove(&link);
                Input::Closed(link)
            }
            Up::Call(..) if !self.ctld().links.contains(&link) => return,
            Up::Call(call, request, caller) => {
                let forgotten = self.ctld().core.forgotten(&request);
                if !forgotten.is_empty() {
                    let recalled = self.store.recall(&forgotten);
                    self.ctld().core.handle(wall, Input::Recall(recalled));
                }
                let client = ClientId { link, call };
                match *request {
                    Request::Command { token, command } => {
                        Input::Command { client, caller, token, command }
                    }
                    Request::Watch { job, until_started, lease } => {
                        Input::Watch { client, caller, job, until_started, lease }
                    }
                    Request::StartStep { token, step } => {
                        Input::StartStep { client, caller, token, step }
                    }
                    Request::Query(_) => unreachable!("no model client sends one"),
                }
            }
        };
        self.ctld().core.handle(wall, input);
    }

    fn carry_out(&mut self, effect: Effect) {
        let (link, message) = match effect {
            Effect::Send { link, message } => (link, Down::Order(message)),
            Effect::Launch { link, launch, payload } => {
                let is_stored = payload.is_some_and(|payload| {
                    [payload.script, payload.context]
                        .iter()
                        .all(|id| self.store.blobs.contains_key(id))
                });
                assert!(is_stored || launch.step != StepId::Batch, "a job's script is lost");
                (link, Down::Order(ToNode::Launch(launch)))
            }
            Effect::Close(link) => (link, Down::Closed),
            Effect::Reply { client, reply, last } => {
                (client.link, Down::Reply(client.call, reply, last))
            }
            Effect::ReplyWithStep { client, step } => {
                let reply = Reply::StepEnded(Box::new(self.store.steps[&step].clone()));
                (client.link, Down::Reply(client.call, reply, true))
            }
            Effect::Mail(_) | Effect::Power(_) | Effect::Started { .. } => return,
            Effect::Log(line) => return self.note(|| format!("ctld: {line}")),
        };
        let is_open = self.ctld().links.contains(&link);
        if matches!(message, Down::Closed) {
            self.ctld().links.remove(&link);
        }
        if is_open {
            self.send_down(link, message);
        }
    }
}
