//! Nothing of a job outlives it, with cgroups and, for an ordinary user, without.

use rota_tests::{Cluster, SMALL, Site, is_alive};

/// Leaves a process with a session of its own and no parent, which ignores SIGTERM.
const ESCAPE: &str = "#!/bin/sh
(setsid sh -c 'trap \"\" TERM; echo $$ >$0.new; mv $0.new $0; exec sleep 600' $1 &)
until [ -e $1 ]; do sleep 0.05; done";

fn on_both_kinds_of_cluster(test: impl Fn(&Cluster)) {
    for site in [Site::default(), Site::unprivileged()] {
        let cluster = Cluster::start_in(site, &format!("kill_wait = '1s'\n{SMALL}"));
        cluster.write("escape", ESCAPE);
        test(&cluster);
        let files = "find cluster -path '*/steps/*' -o -path '*/runs/*' -o -path '*/scripts/*'";
        cluster.await_output(files, "");
    }
}

#[track_caller]
fn assert_gone(cluster: &Cluster, pid_file: &str) {
    let pid = cluster.read(pid_file);
    assert!(!pid.is_empty() && !is_alive(&pid), "process {pid:?} of {pid_file} is still there");
}

#[test]
fn a_script_takes_its_children_and_steps_with_it() {
    on_both_kinds_of_cluster(|cluster| {
        let script = "./escape here; srun -N 1 -n 1 -w n2 sh -c \"./escape there; sleep 600\" & \
                      until [ -e there ]; do sleep 0.05; done";
        let job = cluster.submit(&format!("-N 2 -w n1,n2 --wrap '{script}'"));
        cluster.await_state(job, "COMPLETED");
        assert_gone(cluster, "here");
        assert_gone(cluster, "there");
    });
}

#[test]
fn a_child_that_holds_a_steps_output_does_not_hold_up_srun() {
    on_both_kinds_of_cluster(|cluster| {
        assert_eq!(cluster.ok("srun sh -c './escape child; echo last >/dev/stdout'"), "last");
        assert_gone(cluster, "child");
    });
}

#[test]
fn a_cancelled_job_is_told_why_and_then_killed() {
    on_both_kinds_of_cluster(|cluster| {
        let job = cluster.submit("-o out --wrap './escape child; sleep 600'");
        cluster.await_text("child", "\n");
        cluster.ok(&format!("scancel {job}"));
        cluster.await_state(job, "CANCELLED");
        assert_gone(cluster, "child");
        let output = cluster.read("out");
        assert!(output.contains("CANCELLED AT") && output.contains("cancelled by uid"), "{output}");
    });
}

#[test]
fn a_job_whose_supervisor_dies_is_killed_and_failed() {
    on_both_kinds_of_cluster(|cluster| {
        let job = cluster.submit("--no-requeue --wrap './escape child; kill -9 $PPID; sleep 600'");
        cluster.await_state(job, "NODE_FAIL");
        assert_gone(cluster, "child");
    });
}
