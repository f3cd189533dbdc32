//! Sends an ended job's logs and results to the controller.

use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rota_common::id::RunId;
use rota_common::staging::archive::{self, Member};
use rota_common::staging::{Connection, Digesting, LogFile, Trouble};
use rota_common::wire::depot::{Item, LONGEST_NOTE};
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
    /// Each is taken from the first of `folders` that has it.
    pub results: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// For the note: where the files stay if they cannot be sent.
    pub refuge: Option<String>,
}

impl Collection {
    pub(super) fn collect(&self, socket: &Path) -> Report {
        report(self.send_all(socket))
    }

    /// For when an earlier courier could not say so itself.
    pub(super) fn give_up(&self, socket: &Path, why: &str) -> Report {
        let noted = |mut depot| self.send_note(&mut depot, vec![why.into()], &[]);
        report(call_depot(socket).and_then(noted))
    }

    /// Gives something that it could not send, which does not stop the rest.
    fn send_all(&self, socket: &Path) -> Result<Option<String>, Trouble> {
        // Before it calls, since the depot does not wait long for a request.
        let members = self.members();
        let measured = measure(&members);
        let (mut depot, mut failures, mut left_out) = (call_depot(socket)?, Vec::new(), Vec::new());
        let mut judge = |depot: &mut Connection, what: &str, sent| {
            match sent {
                Err(Trouble::Refused(why)) => failures.push(format!("{what} not kept: {why}")),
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
                left_out = special;
                let item = Item::Results { run: self.run, node: self.node };
                depot.put(item, (0, size), |output| archive::pack(&members, output).map(drop))
            });
            judge(&mut depot, "the results were", sent)?;
        }
        self.send_note(&mut depot, failures, &left_out)
    }

    fn send_note(
        &self,
        depot: &mut Connection,
        failures: Vec<String>,
        left_out: &[PathBuf],
    ) -> Result<Option<String>, Trouble> {
        let failure = failures.last().cloned();
        // The results first, which a long list of logs must not push out.
        let mut lines: Vec<_> = failures.into_iter().rev().take(MOST_FAILURES_NOTED).collect();
        lines.extend(failure.as_ref().and(self.refuge.clone()));
        let no_file = |path: &PathBuf| format!("{} is no file, and was left out", path.display());
        lines.extend(left_out.iter().map(no_file));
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

    /// `rota fetch` says which results no node had.
    fn members(&self) -> Vec<Member> {
        let is_inside_another =
            |name: &Path| self.results.iter().any(|other| other != name && name.starts_with(other));
        let find = |name: &PathBuf| {
            let mut sources = self.folders.iter().map(|folder| folder.join(name));
            Some(Member { name: name.clone(), source: sources.find(|source| source.exists())? })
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
