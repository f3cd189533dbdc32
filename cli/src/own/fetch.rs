//! `rota fetch`: brings home what `--stage-out` kept.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rota_common::id::JobRef;
use rota_common::job::{Job, JobState};
use rota_common::staging::archive::{self, about};
use rota_common::staging::path_below;
use rota_common::text::printable;
use rota_common::wire::depot::Item;
use rota_common::wire::request::JobSteps;
use tempfile::TempDir;

use crate::client::Client;
use crate::insight::attempt::own_records;
use crate::report;
use crate::staging::{Holder, Progress, is_absence};
use crate::staging::{SENDING, has_results};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Bring home the results that a job kept with --stage-out
///
/// It prints the path of each. Every task of a whole array gets a folder, such as 12_3.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rota fetch 12\n  rota fetch 12_3 --to results --delete")]
pub struct Arguments {
    /// A job, an array or some of its tasks
    job: JobRef,
    /// Where to put them. It is made if it is missing
    #[arg(long, value_name = "DIR", default_value = ".")]
    to: PathBuf,
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
    /// Afterwards remove the job's results and logs from the controller, which frees your quota
    #[arg(long)]
    delete: bool,
    /// Of a job that was requeued, counted from 0 [default: the last that started]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let mut client = Client::new()?;
    let records = settled_records(&mut client, &arguments)?;
    let is_one_task = arguments.job.tasks.as_ref().is_some_and(|tasks| tasks.len() == 1);
    let (mut depot, mut status) = (Holder::depot(&client), 0);
    for job in records.iter().map(|record| &record.job) {
        let has_own_folder = !is_one_task && job.array.is_some_and(|it| it.id == arguments.job.id);
        let folder =
            arguments.to.join(if has_own_folder { job.display_id() } else { String::new() });
        let has_only_logs = arguments.delete && job.state.has_ended() && !has_results(job);
        let faults = if has_only_logs {
            Ok(Vec::new())
        } else {
            fetch(&mut depot, job, &folder, arguments.force)
        };
        let faults = faults.with_context(|| format!("job {}", job.display_id()))?;
        for fault in &faults {
            report::error(format_args!("job {}: {fault}", job.display_id()));
            status = 1;
        }
        if arguments.delete && job.state.has_ended() {
            depot.with(|depot| depot.delete(job.id))?;
        }
    }
    Ok(status)
}

/// `sacct` already shows the outcome of a job whose results are on their way, so this waits for them.
fn settled_records(client: &mut Client, arguments: &Arguments) -> Result<Vec<JobSteps>> {
    let is_sending = |job: &&Job| job.state == JobState::Completing && has_results(job);
    let (mut pause, mut has_said) = (SHORTEST_PAUSE, false);
    loop {
        let records = own_records(client, &arguments.job, arguments.attempt, false)?;
        let Some(job) = records.iter().map(|it| &it.job).find(is_sending) else {
            return Ok(records);
        };
        if pause == LONGEST_PAUSE && !std::mem::replace(&mut has_said, true) {
            report::note(format_args!("waiting for job {}: {SENDING}", job.display_id()));
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Gives what is missing. After an error nothing may be deleted.
fn fetch(depot: &mut Holder, job: &Job, folder: &Path, force: bool) -> Result<Vec<String>> {
    let outputs = job.spec.staging.as_ref().map_or(&[][..], |staging| &staging.outputs);
    if outputs.is_empty() {
        return Ok(vec!["it was submitted without --stage-out, so it kept no results".into()]);
    } else if !job.state.has_ended() {
        return Ok(vec![format!("it is {}, and its results come when it has ended", job.state)]);
    } else if job.run.is_none() {
        return Ok(vec![format!("it is {} and never started", job.state)]);
    }
    fs::create_dir_all(folder).map_err(about(folder))?;
    let (gathered, mut faults) = (draft_in(folder)?, Vec::new());
    // The first node's files come last, and so stand.
    for (index, share) in job.shares().iter().enumerate().rev() {
        let (run, node) = (job.run_id(), &share.node);
        let unpacked = depot.with(|depot| {
            depot.get(
                Item::Results { run, node: index as u32 },
                (0, u64::MAX),
                |content, (_, size)| {
                    let draft = draft_in(folder)?;
                    let label = format!("fetching {}", job.display_id());
                    archive::unpack(
                        Progress::new(content, &label, Some(size)),
                        draft.path(),
                        0o777,
                    )?;
                    Ok(draft)
                },
            )
        });
        match (unpacked, depot.note(run, index)?) {
            (Ok(draft), note) => {
                note.iter().for_each(|note| report::warning(format_args!("on {node}, {note}")));
                merge(draft.path(), gathered.path())?;
            }
            (Err(error), Some(note)) if is_absence(&error) => {
                faults.push(format!("on {node}, {note}"))
            }
            (Err(error), None) if is_absence(&error) => {
                faults.push(format!("there are no results from {node}: {error}"));
            }
            (Err(error), _) => return Err(error),
        }
    }
    if !force && let Some(path) = first_clash(gathered.path(), folder)? {
        bail!("{} exists; --force replaces it, and --to names another folder", path.display());
    }
    let (all_nodes_told, mut arrived) = (faults.is_empty(), String::new());
    for name in outputs.iter().map(|pattern| pattern.expand(&job.pattern_values())) {
        match path_below(&name).filter(|path| gathered.path().join(path).exists()) {
            Some(path) => {
                let path = folder.join(path);
                let shown = path.strip_prefix(".").unwrap_or(&path).to_string_lossy();
                arrived += &format!("{}\n", printable(&shown));
            }
            None if all_nodes_told => faults.push(format!(
                "it ended as {} and left no {name}, neither in $ROTA_STAGE nor in its working directory",
                job.state
            )),
            None => {}
        }
    }
    merge(gathered.path(), folder)?;
    ensure!(io::stdout().write_all(arrived.as_bytes()).is_ok(), "cannot write the list of results");
    Ok(faults)
}

/// Beside the results' final place, so that they appear only once they are whole.
fn draft_in(folder: &Path) -> io::Result<TempDir> {
    TempDir::with_prefix_in(".rota-fetch.", folder).map_err(about(folder))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// What [`merge`] would replace.
fn first_clash(from: &Path, to: &Path) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        let clash = if is_folder(&from) && is_folder(&to) {
            first_clash(&from, &to)?
        } else {
            to.symlink_metadata().is_ok().then_some(to)
        };
        if clash.is_some() {
            return Ok(clash);
        }
    }
    Ok(None)
}

/// Moves a folder's content into another. A link is replaced and never followed, and no folder is removed.
fn merge(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if is_folder(&from) && is_folder(&to) {
            merge(&from, &to)?;
            continue;
        } else if is_folder(&from) && to.symlink_metadata().is_ok() {
            fs::remove_file(&to).map_err(about(&to))?;
        }
        fs::rename(&from, &to).map_err(about(&to))?;
    }
    Ok(())
}
