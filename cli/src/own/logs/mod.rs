//! `rota logs`: a job's output, from its node or from the controller's copy.

mod sources;

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rota_common::id::{JobRef, StepId};
use rota_common::job::JobState;
use rota_common::staging::{LogFile, log_files};
use rota_common::text::printable;
use rota_common::wire::request::JobSteps;
use rota_common::wire::stream::Stream;

use self::sources::Sources;
use super::attempt::own_records;
use crate::client::Client;
use crate::report;

/// `--follow` looks again after a pause, which grows while nothing comes. A file on NFS gives no sign.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Print the output of one of your jobs, from any host
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rota logs 12\n  rota logs -f 12_3\n  rota logs 12 --step 0 --stderr"
)]
pub struct Arguments {
    /// A job, or one task of an array
    job: JobRef,
    /// Wait for it to start, and go on printing until it has ended
    #[arg(short, long)]
    follow: bool,
    /// The files that this step's `srun --output` named [default: the batch script's]
    #[arg(long, value_name = "N")]
    step: Option<StepId>,
    /// The error output, where --error kept it apart
    #[arg(long)]
    stderr: bool,
    /// Of a job that was requeued, counted from 0 [default: the last that started]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

pub fn run(mut arguments: Arguments) -> Result<u8> {
    let mut client = Client::new()?;
    let (mut sources, mut printer) = (Sources::new(&client), Printer::default());
    let mut pause = SHORTEST_PAUSE;
    loop {
        // First, so that what is then read of an ended job is all there is.
        let record = arguments.record(&mut client)?;
        let (job, is_last_look) = (&record.job, !arguments.follow || arguments.is_over(&record));
        let (printed, mut status) = (printer.printed, 0);
        if let Some(files) = arguments.files(&record, is_last_look)? {
            arguments.attempt = Some(job.attempt);
            for file in &files {
                let mut print = |bytes: &[u8]| printer.print(file, files.len() > 1, bytes);
                if let Some(why) = sources.read_on(job, file, &mut print)?.filter(|_| is_last_look)
                {
                    report::error(format_args!("cannot read {}: {why}", file.shown()));
                    status = 1;
                }
            }
        }
        if is_last_look {
            if status != 0
                && let Some(end) = &job.end
            {
                report::note(format_args!("job {} ended because {}", job.display_id(), end.cause));
            } else if job.state.has_ended() && job.end.as_ref().is_some_and(|end| end.requeue) {
                report::note(format_args!(
                    "that was attempt {}, and the job was requeued",
                    job.attempt
                ));
            }
            return Ok(status);
        }
        pause =
            if printer.printed > printed { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
        thread::sleep(pause);
    }
}

impl Arguments {
    fn record(&self, client: &mut Client) -> Result<JobSteps> {
        let mut records = own_records(client, &self.job, self.attempt, self.step.is_some())?;
        let is_array = |it: &JobSteps| it.job.array.is_some_and(|array| array.id == self.job.id);
        let is_one_task = self.job.tasks.as_ref().is_some_and(|tasks| tasks.len() == 1);
        let first = records.iter().find_map(|it| it.job.array.filter(|it| it.count > 1));
        if let Some(array) = first.filter(|_| !is_one_task && records.iter().any(is_array)) {
            bail!("job {} is an array; name one task, as in {}_{}", array.id, array.id, array.min);
        }
        records.pop().with_context(|| format!("there is no job {}", self.job))
    }

    fn is_over(&self, JobSteps { job, steps }: &JobSteps) -> bool {
        let step = steps.iter().find(|step| Some(step.key.step) == self.step);
        job.state.has_ended() || step.is_some_and(|step| step.ended.is_some())
    }

    /// None if there are none yet, and it is worth waiting.
    fn files(
        &self,
        JobSteps { job, steps }: &JobSteps,
        is_last_look: bool,
    ) -> Result<Option<Vec<LogFile>>> {
        let (id, wanted) = (job.display_id(), self.step.filter(|&step| step != StepId::Batch));
        let step = steps.iter().find(|step| Some(step.key.step) == wanted);
        let numbered = || steps.iter().map(|it| it.key.step).filter(|&it| it != StepId::Batch);
        match (wanted, step) {
            (None, _) if job.script.is_none() => bail!(
                "job {id} has no batch script, and wrote to its terminal; --step reads what `srun --output` kept"
            ),
            _ if job.run.is_none() && !is_last_look => return Ok(None),
            _ if job.state == JobState::Pending => {
                bail!("job {id} has not started; --follow waits for it")
            }
            _ if job.run.is_none() => bail!("job {id} is {} and never started", job.state),
            (Some(_), None) if !is_last_look => return Ok(None),
            (Some(wanted), None) => match (numbered().next(), numbered().next_back()) {
                (Some(first), Some(last)) => {
                    bail!("job {id} has no step {wanted}, but {first} to {last}")
                }
                _ => bail!("job {id} has started no step"),
            },
            _ => {}
        }
        let files = log_files(job, step, if self.stderr { Stream::Error } else { Stream::Output });
        if let (Some(wanted), true) = (wanted, files.is_empty()) {
            let option = if self.stderr { "--error" } else { "--output" };
            let place = match job.script {
                Some(_) => format!("is in the script's: `rota logs {id}`"),
                None => "went to its terminal".into(),
            };
            bail!(
                "step {wanted} of job {id} was given no `srun {option}` file, so its output {place}"
            );
        }
        Ok(Some(files))
    }
}

#[derive(Default)]
struct Printer {
    printed: u64,
    /// The file that was printed from last.
    part: Option<u32>,
}

impl Printer {
    /// Names each of several files, as `tail` does.
    fn print(&mut self, file: &LogFile, is_one_of_many: bool, bytes: &[u8]) -> io::Result<()> {
        let mut output = io::stdout().lock();
        if is_one_of_many && self.part != Some(file.id.part) {
            let gap = if self.part.replace(file.id.part).is_some() { "\n" } else { "" };
            let name = file.name.to_string();
            writeln!(output, "{gap}==> {} on {} <==", printable(&name), file.host)?;
        }
        self.printed += bytes.len() as u64;
        output.write_all(bytes).and_then(|()| output.flush())
    }
}
