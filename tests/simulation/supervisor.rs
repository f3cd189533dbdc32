//! A step's processes on one node. They outlive the daemon and keep their own time.

use rota_common::id::StepKey;
use rota_common::job::{Cause, Exit};
use rota_common::step::Outcome;
use rota_common::value::Span;
use rota_common::wire::node::{Clock, Launch};
use rota_noded::ledger::Order;

use crate::world::{Event, HOSTS, World};

const SIGTERM: u8 = 15;

pub struct Supervisor {
    pub launch: Box<Launch>,
    /// In the spool once it has ended.
    pub outcome: Option<Outcome>,
    began: Span,
    /// `clock` and `work_left` are as of then.
    as_of: Span,
    clock: Clock,
    work_left: Span,
    exit: Exit,
    stopped: Option<Cause>,
}

impl Supervisor {
    fn catch_up(&mut self, now: Span) {
        let passed = if self.clock.suspended { Span(0) } else { now - self.as_of };
        self.as_of = now;
        self.work_left = self.work_left - passed;
        self.clock.time_left = self.clock.time_left.map(|left| left - passed);
    }

    /// It dies within `dying`, also if it was suspended.
    fn stop(&mut self, cause: Cause, dying: Span) {
        self.stopped.get_or_insert(cause);
        (self.work_left, self.exit) = (self.work_left.min(dying), Exit::signal(SIGTERM));
        self.clock = Clock::default();
    }
}

impl World {
    pub fn spawn(&mut self, host: usize, launch: Box<Launch>) {
        let key = launch.key();
        self.note(|| format!("{}: step {key} of attempt {} begins", HOSTS[host], key.run.attempt));
        self.audit_spawn(host, &launch);
        let spool = &mut self.hosts[host].spool;
        spool.runs.entry(key.run).or_insert_with(|| launch.job.clone());
        let supervisor = Supervisor {
            outcome: None,
            began: self.now,
            as_of: self.now,
            clock: launch.clock,
            work_left: self.dice.up_to(150),
            exit: Exit::code(self.dice.pick(&[0, 0, 0, 0, 1, 2])),
            stopped: None,
            launch,
        };
        spool.steps.insert(key, supervisor);
        self.after(Span(0), Event::Supervisor(host, key));
    }

    pub fn tell_supervisor(&mut self, host: usize, key: StepKey, order: Order) {
        let supervisor = self.hosts[host].spool.steps.get_mut(&key).unwrap();
        supervisor.catch_up(self.now);
        let dying = self.dice.up_to(self.config.kill_wait.seconds());
        match order {
            Order::Stop(cause) => supervisor.stop(cause, dying),
            Order::Kill(cause) => supervisor.stop(cause, Span(0)),
            Order::Clock(clock) if supervisor.stopped.is_none() => supervisor.clock = clock,
            Order::Signal { .. } if self.dice.percent(50) => supervisor.stop(Cause::Exited, dying),
            _ => return,
        }
        self.after(Span(0), Event::Supervisor(host, key));
    }

    pub fn wake_supervisor(&mut self, host: usize, key: StepKey) {
        let found = self.hosts[host].spool.steps.get_mut(&key);
        let Some(supervisor) = found.filter(|it| it.outcome.is_none()) else { return };
        supervisor.catch_up(self.now);
        if supervisor.clock.suspended {
            return;
        } else if supervisor.clock.time_left == Some(Span(0)) {
            supervisor.stop(Cause::TimeLimit, self.config.kill_wait);
        }
        if supervisor.work_left > Span(0) {
            let next = supervisor.clock.time_left.into_iter().fold(supervisor.work_left, Span::min);
            return self.after(next, Event::Supervisor(host, key));
        }
        let outcome = Outcome {
            cause: supervisor.stopped.clone().unwrap_or_default(),
            exit: supervisor.exit,
            elapsed: self.now - supervisor.began,
            ..Outcome::default()
        };
        supervisor.outcome = Some(outcome.clone());
        self.audit.exits.insert(key, outcome.exit);
        self.note(|| format!("{}: step {key} ends, as {}", HOSTS[host], outcome.cause));
        self.update_ledger(host, |ledger| ledger.step_ended(key, outcome));
    }
}
