//! Sends an ended job's logs and results to the controller.

use std::fs::Metadata;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rota_common::id::RunId;
use rota_common::staging::archive::{self, Member};
use rota_common::staging::{Connection, Digesting, LogFile, Trouble};
use rota_common::wire::depot::{Item, LONGEST_NOTE};
use rota_common::wire::request::{Refusal, RefusalKind};
use serde::{Deserialize, Serialize};

use super::{Logs, Report, call_depot};

const MOST_FAILURES_NOTED: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Collection {
    pub run: RunId,
    /// This node's place among the job's.
    pub node: u32,
    pub logs: Logs,
    pub log_limit: u64,
    /// Each is taken from the first of `folders` that has it, unless a later one has a newer file.
    pub results: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// For the note: where the files stay if they cannot be sent.
    pub refuge: Option<String>,
    /// For a machine that will go off and take the files with it: lack of room is then not final.
    pub awaits_room: bool,
}

impl Collection {
    pub(super) fn collect(&self, socket: &Path) -> Report {
        match self.send_all(socket) {
            Err(Trouble::Refused(why)) if self.is_worth_a_wait(&why) => Report::NoRoom(why.message),
            sent => report(sent),
        }
    }

    /// For when an earlier courier could not say so itself.
    pub(super) fn give_up(&self, socket: &Path, why: &str) -> Report {
        let noted = |mut depot| self.send_note(&mut depot, vec![why.into()], Vec::new());
        report(call_depot(socket).and_then(noted))
    }

    fn is_worth_a_wait(&self, refusal: &Refusal) -> bool {
        self.awaits_room && refusal.kind == RefusalKind::Unavailable
    }

    /// Gives something that it could not send, which does not stop the rest.
    fn send_all(&self, socket: &Path) -> Result<Option<String>, Trouble> {
        // Before it calls, since the depot does not wait long for a request.
        let (mut members, mut failures) = (self.members(), Vec::new());
        let mut remarks = self.remarks_on_age(&members);
        let measured = measure(&members).or_else(|_| {
            members.retain(|member| {
                let Err(why) = measure(std::slice::from_ref(member)) else { return true };
                failures.push(format!("{} was not kept: {why}", member.name.display()));
                false
            });
            measure(&members)
        });
        let mut depot = call_depot(socket)?;
        let mut judge = |depot: &mut Connection, what: &str, sent| {
            match sent {
                Err(Trouble::Refused(why)) if !self.is_worth_a_wait(&why) => {
                    failures.push(format!("{what} not kept: {why}"));
                }
                Err(Trouble::Local(why)) => {
                    failures.push(format!("{what} not kept: {why}"));
                    *depot = call_depot(socket)?;
                }
                other => return other,
            }
            Ok(())
        };
        for log in &self.logs.files {
            let sent = self.send_log(&mut depot, log);
            judge(&mut depot, &format!("the log {} was", log.name), sent)?;
        }
        if !self.results.is_empty() {
            let sent = measured.map_err(Trouble::from).and_then(|(size, special)| {
                let no_file =
                    |it: &PathBuf| format!("{} is no file, and was left out", it.display());
                remarks.extend(special.iter().map(no_file));
                let item = Item::Results { run: self.run, node: self.node };
                depot.put(item, (0, size), |output| archive::pack(&members, output).map(drop))
            });
            judge(&mut depot, "the results were", sent)?;
        }
        self.send_note(&mut depot, failures, remarks)
    }

    fn send_note(
        &self,
        depot: &mut Connection,
        failures: Vec<String>,
        remarks: Vec<String>,
    ) -> Result<Option<String>, Trouble> {
        let failure = failures.last().cloned();
        // The results first, which a long list of logs must not push out.
        let mut lines: Vec<_> = failures.into_iter().rev().take(MOST_FAILURES_NOTED).collect();
        lines.extend(failure.as_ref().and(self.refuge.clone()));
        lines.extend(remarks);
        if !lines.is_empty() {
            let note = lines.join("\n");
            let note = &note.as_bytes()[..note.floor_char_boundary(LONGEST_NOTE)];
            let item = Item::Note { run: self.run, node: self.node };
            depot.put(item, (0, note.len() as u64), |output| output.write_all(note))?;
        }
        Ok(failure)
    }

    fn send_log(&self, depot: &mut Connection, log: &LogFile) -> Result<(), Trouble> {
        let (mut file, length) = match self.logs.open(log) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => {
                return Ok(());
            }
            opened => opened?,
        };
        let size = length.min(self.log_limit);
        let start = file.seek(SeekFrom::Start(length - size))?;
        let mut content = BufReader::with_capacity(128 << 10, file.take(size));
        depot.put(Item::Log(log.id), (start, size), |output| {
            io::copy(&mut content, output).map(drop)
        })
    }

    /// What an earlier job left in the working directory must not pass unremarked for this one's.
    fn remarks_on_age(&self, members: &[Member]) -> Vec<String> {
        let Some(stage) = &self.logs.stage else { return Vec::new() };
        // Unlike the job's start, this is a time by the node's own clock.
        let Ok(began) = stage.metadata().and_then(|it| it.created()) else { return Vec::new() };
        let is_old = |file: Metadata| file.is_file() && file.modified().is_ok_and(|it| it < began);
        let outside = members.iter().map(|it| &it.source).filter(|it| !it.starts_with(stage));
        let old = outside.filter(|source| source.metadata().is_ok_and(is_old));
        old.map(|it| format!("{} was last changed before the job began", it.display())).collect()
    }

    /// `rota fetch` says which results no node had.
    fn members(&self) -> Vec<Member> {
        let is_inside_another =
            |name: &Path| self.results.iter().any(|other| other != name && name.starts_with(other));
        let find = |name: &PathBuf| {
            let sources = self.folders.iter().map(|folder| folder.join(name));
            let found = sources.filter_map(|source| Some((source.metadata().ok()?, source)));
            // A file that was staged in must not pass for the one that the job wrote elsewhere.
            let (_, source) = found.reduce(|first, other| {
                let is_newer =
                    first.0.is_file() && other.0.is_file() && other.0.mtime() > first.0.mtime();
                if is_newer { other } else { first }
            })?;
            Some(Member { name: name.clone(), source })
        };
        self.results.iter().filter(|name| !is_inside_another(name)).filter_map(find).collect()
    }
}

fn report(sent: Result<Option<String>, Trouble>) -> Report {
    match sent {
        Ok(None) => Report::Done,
        Ok(Some(failure)) => Report::Failed(failure),
        Err(Trouble::Broken(why)) => Report::TryAgain(why),
        Err(trouble) => Report::Failed(trouble.to_string()),
    }
}

/// The archive's size, and what it leaves out.
fn measure(members: &[Member]) -> io::Result<(u64, Vec<PathBuf>)> {
    let mut counted = Digesting::new(io::sink());
    let left_out = archive::pack(members, &mut counted)?;
    Ok((counted.finish().1, left_out))
}
