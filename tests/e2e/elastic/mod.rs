//! Pools and spot machines, on the lab's elastic cluster.

mod ec2;
mod logs;
mod pools;
mod programs;
mod spot;

use rota_tests::{Cluster, Site};

const ELASTIC: &str = include_str!("../../lab/clusters/elastic.toml");
const PROVIDER: &str = "provider = \"local\"";
/// For a job that runs until the test makes the file `go`.
const WAITS: &str = "until [ -e go ]; do sleep 0.1; done";

/// The same with more keys in `[elastic]`.
fn with_keys(keys: &str) -> String {
    ELASTIC.replace("[elastic]", &format!("[elastic]\n{keys}"))
}

/// With the site's own programs in place of the local provider. `SITE` is the site's folder.
fn with_programs(site: Site, config: &str, resume: &str, suspend: &str) -> Cluster {
    let config = config.replace(PROVIDER, &format!("resume = '{resume}'\nsuspend = '{suspend}'"));
    let config = site.expand(&config);
    Cluster::start_in(site, &config)
}

#[track_caller]
fn await_all_off(cluster: &Cluster) {
    cluster.await_output("sinfo -h -o '%t %D'", "idle~ 8");
}

#[track_caller]
fn await_reason(cluster: &Cluster, job: u64, reason: &str) -> String {
    cluster.await_output(&format!("squeue -h -j {job} -o %r"), reason);
    cluster.ok(&format!("rota why {job}"))
}

/// The state and nodes of each attempt.
fn attempts(job: impl std::fmt::Display) -> String {
    format!("sacct -XDnP -j {job} -o State,NodeList | xargs")
}
