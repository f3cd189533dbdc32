//! Daemons that die or fall silent under running jobs.

use nix::sys::signal::Signal;
use rota_tests::{Cluster, SMALL, is_alive, wait_for};

use super::JOB;

/// Jobs 1 and 2 run on n2, and job 3 waits for them.
fn busy_cluster() -> Cluster {
    let cluster = Cluster::start(SMALL);
    cluster.write("job.sh", JOB);
    for status in [0, 7, 9] {
        cluster.submit(&format!("-w n2 job.sh {status}"));
    }
    cluster.await_output("cat slurm-1.out slurm-2.out", "before\nbefore");
    cluster
}

fn assert_nothing_was_lost(cluster: &Cluster) {
    cluster.await_output(
        "sacct -X -n -P -o JobID,State,ExitCode",
        "1|COMPLETED|0:0\n2|FAILED|7:0\n3|FAILED|9:0",
    );
    for job in 1..=3 {
        assert_eq!(cluster.read(&format!("slurm-{job}.out")), "before\nafter\n");
    }
    assert_eq!(cluster.submit("--wait --wrap true"), 4);
}

#[test]
fn jobs_run_on_when_any_daemon_is_killed() {
    let cluster = busy_cluster();
    for daemon in ["ctld", "n2", "login"] {
        cluster.kill(daemon);
        assert_eq!(cluster.ok("squeue -h -S i -o %t | xargs"), "R R PD");
    }
    cluster.write("go", "");
    assert_nothing_was_lost(&cluster);
}

/// The daemon is frozen first, so it dies without having heard that the jobs ended.
fn jobs_end_unheard_by(daemon: &str) {
    let cluster = busy_cluster();
    cluster.signal(daemon, Signal::SIGSTOP);
    cluster.write("go", "");
    wait_for("the jobs to exit", || {
        ["pid.1", "pid.2"].iter().all(|it| !is_alive(cluster.read(it)))
    });
    cluster.kill(daemon);
    assert_nothing_was_lost(&cluster);
}

#[test]
fn an_exit_status_outlasts_the_controller() {
    jobs_end_unheard_by("ctld");
}

#[test]
fn an_exit_status_outlasts_the_node_daemon() {
    jobs_end_unheard_by("n2");
}

#[test]
fn a_silent_node_goes_down_and_returns_by_itself() {
    let cluster = Cluster::start(&format!("node_timeout = '3s'\n{SMALL}"));
    let is_down = "sinfo -h -p batch -n n2 -o %T | grep -o down";
    cluster.signal("n2", Signal::SIGSTOP);
    cluster.await_output(is_down, "down");
    let job = cluster.submit("-w n2 --wrap true");
    cluster.await_output(&format!("squeue -h -j {job} -o %r | cut -d , -f 1"), "ReqNodeNotAvail");
    cluster.signal("n2", Signal::SIGCONT);
    cluster.await_state(job, "COMPLETED");
    cluster.await_output("sinfo -h -p batch -n n2 -o '%T %E'", "idle none");
}
