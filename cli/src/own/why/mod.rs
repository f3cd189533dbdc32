//! `rota why`: the cause of a job's state, in a sentence or two.

mod ended;

use std::io::{self, Write};

use anyhow::Result;
use rota_common::id::JobRef;
use rota_common::job::{Job, JobFilter, JobView};
use rota_common::text::printable;
use serde_json::{Map, Value, json};

use crate::client::Client;

/// Say why a job ended, or how it stands
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rota why 12\n  rota why 12_3 --json")]
pub struct Arguments {
    /// A job, an array or some of its tasks
    job: JobRef,
    /// Print a JSON object for each job, one on each line
    #[arg(long)]
    json: bool,
}

struct Answer {
    /// For people.
    text: String,
    /// For programs.
    facts: Map<String, Value>,
}

pub fn run(Arguments { job: named, json }: Arguments) -> Result<()> {
    let mut client = Client::new()?;
    let records = client.records_of(named.clone())?;
    let live = match records.iter().all(|record| record.job.state.has_ended()) {
        true => Vec::new(),
        false => client.jobs(&JobFilter::job(named))?.items,
    };
    let mut output = io::BufWriter::new(io::stdout().lock());
    for record in &records {
        let job = &record.job;
        let answer = match &job.end {
            Some(end) if job.state.has_ended() => ended::explain(job, end, &record.steps),
            _ => standing(job, &live),
        };
        match json {
            true => writeln!(output, "{}", answer.into_json(job))?,
            false => writeln!(output, "{}", printable(&answer.text))?,
        }
    }
    Ok(output.flush()?)
}

/// `live` is sorted by id.
fn standing(job: &Job, live: &[JobView]) -> Answer {
    let view = live.binary_search_by_key(&job.id, |view| view.job.id).map(|at| &live[at]);
    let reason = view.map(|view| view.reason.clone()).unwrap_or_default();
    let because = if reason == Default::default() { String::new() } else { format!(" ({reason})") };
    Answer {
        text: format!("Job {} is {}{because}.", job.display_id(), job.state),
        facts: Map::from_iter([("reason".into(), json!(reason.to_string()))]),
    }
}

impl Answer {
    fn into_json(self, job: &Job) -> Value {
        let mut object = Map::new();
        object.insert("job".into(), json!(job.display_id()));
        object.insert("state".into(), json!(job.state.to_string()));
        object.extend(self.facts);
        object.insert("why".into(), json!(self.text));
        object.into()
    }
}
