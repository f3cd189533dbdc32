//! PBS's commands, by PBS's manuals. The conformance cases hold what Slurm's wrappers get right too.

mod clients;
mod control;
mod jobs;

use rota_tests::{Cluster, REFERENCE};

/// With a script `wait.pbs` that runs until it is ended.
fn cluster(settings: &str) -> Cluster {
    let cluster = Cluster::start(&format!("{settings}\n{REFERENCE}"));
    cluster.write("wait.pbs", "#!/bin/sh\nexec sleep 600\n");
    cluster
}

/// A script that prints the value of one of a job's attributes.
fn attribute(job: &str, name: &str) -> String {
    format!("qstat -f -1 -x '{job}' | sed -n 's/^    {name} = //p'")
}
