//! `rota why`: the cause of a job's state, or of a node's idleness.

mod ended;
mod waiting;

use std::io::{self, Write};

use anyhow::Result;
use rota_common::id::JobRef;
use rota_common::job::{Job, JobState};
use rota_common::policy::Explanation;
use rota_common::text::{join, printable};
use rota_common::value::HostList;
use rota_common::wire::request::{JobSteps, Query, Refusal, RefusalKind, Reply};
use serde_json::{Map, Value, json};

use super::fetch;
use crate::client::{Client, unexpected};
use crate::{format, when};

/// Say why a job waits or has ended, or why a node takes no work
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rota why 12\n  rota why 12_3 --json\n  rota why n3")]
pub struct Arguments {
    /// A job, an array or some of its tasks; or nodes
    #[arg(value_name = "JOB|NODES")]
    subject: String,
    /// Print a JSON object for each job or node, one on each line
    #[arg(long)]
    json: bool,
}

struct Answer {
    /// For people.
    lines: Vec<String>,
    /// For programs.
    facts: Map<String, Value>,
}

pub fn run(Arguments { subject, json }: Arguments) -> Result<()> {
    let mut client = Client::new()?;
    let mut output = io::BufWriter::new(io::stdout().lock());
    if let Ok(named) = subject.parse::<JobRef>() {
        for JobSteps { job, steps } in client.records_of(named)? {
            let answer = match &job.end {
                Some(end) if job.state.has_ended() => ended::explain(&job, end, &steps),
                _ => standing(&mut client, &job)?,
            };
            let about = json!({"job": job.display_id(), "state": job.state.to_string()});
            answer.write(json.then_some(about), &mut output)?;
        }
    } else {
        for node in subject.parse::<HostList>()?.iter() {
            let explanation = explain(&mut client, Query::WhyNode(node.clone()))?;
            let about = json!({"node": node});
            waiting::node(node, &explanation).write(json.then_some(about), &mut output)?;
        }
    }
    Ok(output.flush()?)
}

fn explain(client: &mut Client, query: Query) -> Result<Explanation> {
    match client.query(query)? {
        Reply::Explanation(explanation) => Ok(*explanation),
        other => Err(unexpected(&other)),
    }
}

fn standing(client: &mut Client, job: &Job) -> Result<Answer> {
    let has_moved_on = |it: &Refusal| it.kind == RefusalKind::WrongState;
    let preempted = job.run.as_ref().and_then(|run| run.preempted);
    let text = match (job.state, preempted) {
        (JobState::Pending, _) => match explain(client, Query::WhyJob(job.id)) {
            Err(error) if error.downcast_ref().is_some_and(has_moved_on) => {
                "has just left the queue".into()
            }
            found => return Ok(waiting::job(job, &found?)),
        },
        (JobState::Running, Some(it)) => {
            format!("is RUNNING, and gives way to job {} at {}", it.by, when::show(it.at))
        }
        (JobState::Completing, _) if fetch::has_results(job) => {
            format!("is COMPLETING: {}", fetch::SENDING)
        }
        (state, Some(it)) => format!("is {state}: it gave way to job {}", it.by),
        (state, None) => match job.run.as_ref().and_then(|run| run.reclaimed.as_ref()) {
            Some(node) => format!("is {state}, and has been warned that {node} is taken back"),
            None => format!("is {state}"),
        },
    };
    Ok(Answer {
        lines: vec![format!("Job {} {text}.", job.display_id())],
        facts: Map::from_iter([("reason".into(), json!("None"))]),
    })
}

impl Answer {
    /// As JSON, if given the object that names what it is about.
    fn write(self, about: Option<Value>, output: &mut impl Write) -> Result<()> {
        let mut text = String::new();
        match about {
            Some(Value::Object(mut object)) => {
                object.extend(self.facts);
                object.insert("why".into(), json!(self.lines.join("\n")));
                format::json::write(&object, &mut text)?;
            }
            _ => text = join(self.lines.iter().map(|line| printable(line)), "\n"),
        }
        Ok(writeln!(output, "{text}")?)
    }
}
