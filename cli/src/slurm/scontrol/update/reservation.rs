//! Making, changing and removing reservations.

use anyhow::{Context, Result, bail, ensure};
use rota_common::Name;
use rota_common::policy::{Reservation, ReservationRequest};
use rota_common::value::{HostList, Span, TimeLimit};
use rota_common::wire::request::{Command, Reply};

use super::super::Session;
use super::{Key, Setting, items, put, read, whole};
use crate::client::unexpected;
use crate::format::reservation::REPEATS;
use crate::usage::set;
use crate::users;
use crate::when::{self, Lean};

/// As in Slurm, `Duration=UNLIMITED` is a year.
const YEAR: Span = Span::from_seconds(365 * 86_400);

#[derive(Default)]
struct Change {
    request: ReservationRequest,
    /// These lists may begin with a sign, and then need the present ones.
    nodes: Option<String>,
    users: Option<String>,
    accounts: Option<String>,
}

type K = Key<Change>;

#[rustfmt::skip]
const KEYS: &[K] = &[
    K::new(&["ReservationName", "Name"], |c, v| {
        c.request.name = Some(Name::new(v)).filter(|name| !name.is_empty()).or(c.request.name.take());
        Ok(())
    }),
    K::new(&["StartTime"], |c, v| put(&mut c.request.start, when::parse(v, Lean::Future)?)),
    K::new(&["EndTime"], |c, v| put(&mut c.request.end, when::parse(v, Lean::Future)?)),
    K::new(&["Duration"], |c, v| {
        ensure!(v == "-1" || !v.starts_with(['+', '-']), "give the whole new duration, or an EndTime");
        put(&mut c.request.duration, v.parse::<TimeLimit>()?.span().unwrap_or(YEAR))
    }),
    K::new(&["Nodes"], |c, v| put(&mut c.nodes, v.into())),
    K::new(&["NodeCnt", "NodeCount"], |c, v| put(&mut c.request.node_count, whole(v)?)),
    K::new(&["PartitionName"], |c, v| put(&mut c.request.partition, v.into())),
    K::new(&["Users"], |c, v| put(&mut c.users, v.into())),
    K::new(&["Accounts"], |c, v| put(&mut c.accounts, v.to_lowercase())),
    K::new(&["Flags"], |c, v| flags(&mut c.request, v)),
    K::refused(&["CoreCnt", "CPUCnt", "TRES", "Licenses", "BurstBuffer", "Watts"],
        "a reservation holds whole nodes, and nothing else"),
    K::refused(&["Features"], "name the Nodes"),
    K::refused(&["Groups"], "use Users or Accounts"),
    K::refused(&["MaxStartDelay"], "no job runs into a reservation"),
    K::refused(&["Skip"], "give it a later StartTime"),
];

/// A sign holds for the flags after it, so `Flags-=A,B` removes both.
fn flags(request: &mut ReservationRequest, list: &str) -> Result<()> {
    let mut on = true;
    for item in items(list) {
        on = !item.starts_with('-') && (on || item.starts_with('+'));
        let flag = item.trim_start_matches(['+', '-']).to_uppercase();
        match (&flag[..], REPEATS.iter().find(|(name, _)| *name == flag)) {
            ("MAINT" | "MAINTENANCE", _) => set(&mut request.maintenance, Some(on))?,
            ("IGNORE_JOBS", _) => set(&mut request.ignore_jobs, Some(on))?,
            (_, Some(&(_, period))) => request.repeat = Some(if on { period } else { Span(0) }),
            _ => bail!("{flag} is not supported: use MAINT, IGNORE_JOBS, HOURLY, DAILY or WEEKLY"),
        }
    }
    Ok(())
}

fn changed(
    present: &[Name],
    text: &str,
    parse: fn(&str) -> Result<Vec<Name>>,
) -> Result<Vec<Name>> {
    let (mut list, named) = (present.to_vec(), parse(text.trim_start_matches(['+', '-']))?);
    if text.starts_with('-') {
        if let Some(absent) = named.iter().find(|name| !present.contains(name)) {
            bail!("{absent} is not in the reservation, and Rota has no lists of those kept out");
        }
        list.retain(|name| !named.contains(name));
    } else {
        list.retain(|name| text.starts_with('+') && !named.contains(name));
        list.extend(named);
    }
    Ok(list)
}

impl Change {
    fn read(settings: &[Setting]) -> Result<Self> {
        let change = read(KEYS, settings, "key of a reservation")?;
        let ReservationRequest { end, duration, .. } = change.request;
        ensure!(end.is_none() || duration.is_none(), "give EndTime or Duration, and not both");
        Ok(change)
    }

    fn name(&self) -> Result<Name> {
        self.request.name.clone().context("ReservationName is empty")
    }

    fn onto(self, present: &Reservation) -> Result<Box<ReservationRequest>> {
        let list = |text: Option<String>, present, parse| {
            text.map(|text| changed(present, &text, parse)).transpose()
        };
        let nodes =
            list(self.nodes, &present.nodes, |text| Ok(text.parse::<HostList>()?.to_vec()))?;
        Ok(Box::new(ReservationRequest {
            nodes: nodes.map(HostList::from_iter),
            users: list(self.users, &present.users, |text| {
                Ok(users::uids(text)?.into_iter().map(users::user_name).collect())
            })?,
            accounts: list(self.accounts, &present.accounts, |text| Ok(super::names(text)))?,
            ..self.request
        }))
    }
}

pub fn create(session: &mut Session, settings: &[Setting]) -> Result<()> {
    let request = Change::read(settings)?.onto(&Reservation::default())?;
    match session.client()?.command(Command::CreateReservation(request))? {
        Reply::Reserved(name) => session.say(format_args!("Reservation created: {name}")),
        other => Err(unexpected(&other)),
    }
}

pub fn update(session: &mut Session, settings: &[Setting]) -> Result<()> {
    let change = Change::read(settings)?;
    let (name, all) = (change.name()?, session.client()?.outline()?.reservations);
    let present = all.iter().find(|reservation| reservation.name == name);
    let present = present.with_context(|| format!("there is no reservation {name}"))?;
    session.command(Command::UpdateReservation(change.onto(present)?))?;
    session.say("Reservation updated.")
}

pub fn delete(session: &mut Session, settings: &[Setting]) -> Result<()> {
    ensure!(settings.len() == 1, "delete takes ReservationName=NAME and nothing else");
    session.command(Command::DeleteReservation(Change::read(settings)?.name()?))
}
