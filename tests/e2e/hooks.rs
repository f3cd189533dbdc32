//! The admin's prolog, epilog and health check.

use rota_tests::{Cluster, SMALL, Site, is_alive, wait_for};

/// Each hook is a shell script that runs in the site's folder.
fn cluster_with(settings: &str, hooks: &[(&str, &str)]) -> Cluster {
    let site = Site::default();
    let mut config = format!("{SMALL}\n[hooks]\n{settings}\n");
    for (name, body) in hooks {
        let path =
            site.write(name, &format!("#!/bin/sh\ncd {}\n{body}\n", site.path("").display()));
        config += &format!("{name} = '{}'\n", path.display());
    }
    Cluster::start_in(site, &config)
}

fn await_node(cluster: &Cluster, node: &str, state_and_reason: &str) {
    cluster.await_output(&format!("sinfo -h -p batch -n {node} -o '%T: %E'"), state_and_reason);
}

#[test]
fn hooks_surround_a_job_once_on_each_node_and_get_none_of_its_variables() {
    let log = "echo $SLURM_SCRIPT_CONTEXT $SLURM_JOB_ID ${SECRET-clean} >>log.$SLURMD_NODENAME";
    let cluster = cluster_with("", &[("prolog", log), ("epilog", log)]);
    let step = "srun sh -c \"echo task \\$SECRET >>log.\\$SLURMD_NODENAME\"";
    cluster.ok(&format!("SECRET=mine sbatch -N 2 -w n1,n2 --wrap '{step}; {step}'"));
    cluster.await_state(1, "COMPLETED");
    for log in ["log.n1", "log.n2"] {
        let expected = "prolog_slurmd 1 clean\ntask mine\ntask mine\nepilog_slurmd 1 clean\n";
        assert_eq!(cluster.read(log), expected);
    }
}

#[test]
fn a_failed_prolog_drains_its_node_and_the_job_runs_elsewhere() {
    let prolog = "if mkdir failed 2>/dev/null; then echo $SLURMD_NODENAME >bad; echo one; echo no scratch >&2; exit 3; fi";
    let cluster = cluster_with("", &[("prolog", prolog)]);
    let job = cluster.submit("--wrap 'echo $SLURMD_NODENAME >>ran'");
    cluster.await_state(job, "COMPLETED");
    let (bad, ran) = (cluster.read("bad"), cluster.read("ran"));
    assert!(ran.lines().count() == 1 && ran != bad, "failed on {bad}, and ran on {ran}");
    await_node(
        &cluster,
        bad.trim(),
        "drained: the prolog of job 1 exited with status 3: no scratch",
    );
}

#[test]
fn a_job_is_completing_during_its_epilog_whose_failure_drains_the_node() {
    let cluster = cluster_with("", &[("epilog", "until [ -e go ]; do sleep 0.05; done; exit 1")]);
    let job = cluster.submit("-w n1 --wrap true");
    cluster.await_state(job, "COMPLETING");
    cluster.write("go", "");
    cluster.await_state(job, "COMPLETED");
    await_node(&cluster, "n1", "drained: the epilog of job 1 exited with status 1");
}

#[test]
fn a_hook_that_takes_too_long_is_killed_with_its_children() {
    let cluster = cluster_with("timeout = '2s'", &[("epilog", "sleep 600 & echo $! >child; wait")]);
    cluster.submit("-w n1 --wrap true");
    await_node(&cluster, "n1", "drained: the epilog of job 1 took longer than 2s");
    let child = cluster.await_text("child", "\n");
    wait_for("the hook's child to be killed", || !is_alive(&child));
}

#[test]
fn a_node_is_out_of_service_for_as_long_as_its_health_check_fails() {
    let check = "! cat sick.$SLURMD_NODENAME 2>/dev/null";
    let cluster = cluster_with("health_check_interval = '200ms'", &[("health_check", check)]);
    cluster.write("sick.n2", "the disk is failing\n");
    await_node(
        &cluster,
        "n2",
        "drained: the health check exited with status 1: the disk is failing",
    );
    let job = cluster.submit("-w n2 --wrap true");
    cluster.await_state(job, "PENDING");
    cluster.ok("rm sick.n2");
    cluster.await_state(job, "COMPLETED");
    await_node(&cluster, "n2", "idle: none");
}
