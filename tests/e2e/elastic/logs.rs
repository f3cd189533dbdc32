//! What leaves a machine before it goes off. Its files are then removed, as they would go with it.

use rota_tests::Cluster;

use super::{ELASTIC, await_all_off};

#[test]
fn the_logs_of_a_job_that_stages_nothing_outlive_its_machines() {
    let cluster = Cluster::start(ELASTIC);
    let script = "echo script; echo trouble >&2; srun -o disk/task-%t printenv SLURMD_NODENAME";
    let job = cluster.submit(&format!("--wait -N 2 -o disk/out -e disk/err --wrap '{script}'"));
    await_all_off(&cluster);
    cluster.ok("rm -r disk");
    assert_eq!(
        cluster.ok(&format!("rota logs {job}; rota logs {job} --stderr")),
        "script\ntrouble"
    );
    assert_eq!(cluster.ok(&format!("rota logs {job} --step 0 | grep ^spot")), "spota1\nspotb1");
}

#[test]
fn a_job_that_is_killed_at_a_reclaims_deadline_keeps_its_log_and_results() {
    let cluster = Cluster::start(ELASTIC);
    cluster.write("input", "staged\n");
    let script = "#!/bin/sh
        trap '' TERM
        cd $ROTA_STAGE; echo $SLURMD_NODENAME | tee result; cat input
        [ -n \"$SLURM_RESTART_COUNT\" ] || sleep 1000";
    cluster.write("job.sh", script);
    let job = cluster
        .submit("-o disk/out --open-mode=truncate --stage-in input --stage-out result job.sh");
    cluster.await_output(&format!("rota logs {job}"), "spota1\nstaged");
    cluster.ok("rota reclaim spota1 --in 1s");
    cluster.await_state(job, "COMPLETED");
    await_all_off(&cluster);
    cluster.ok("rm -r disk");
    assert!(cluster.ok(&format!("rota logs {job} --attempt 0")).starts_with("spota1\nstaged\n"));
    assert_eq!(cluster.ok(&format!("rota logs {job}")), "spotb1\nstaged");
    assert_eq!(cluster.ok(&format!("rota fetch {job} --attempt 0; cat result")), "result\nspota1");
}
