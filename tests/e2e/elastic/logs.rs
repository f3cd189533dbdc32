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

#[test]
fn a_machine_stays_on_while_its_results_wait_for_room() {
    let cluster = Cluster::start(&format!("{ELASTIC}\n[staging]\nquota = '3M'"));
    let job = "--stage-out big --wrap 'head -c 2M /dev/zero >$ROTA_STAGE/big'";
    cluster.submit(&format!("--wait {job}"));
    let second = cluster.submit(job);
    cluster.await_output(&format!("rota why {second} | grep -c 'waits for room'"), "1");
    cluster.ok(&format!(
        "rota fetch {second} --to second 2>said &
         until grep -q 'waiting for job {second}' said; do sleep 0.1; done
         rota fetch 1 --to first --delete && wait $! && cmp first/big second/big"
    ));
    await_all_off(&cluster);
}

#[test]
fn a_wait_for_room_ends_at_the_timeout_and_names_the_quota() {
    let cluster = Cluster::start(&format!("{ELASTIC}\n[staging]\nquota = '3M'\ntimeout = '8s'"));
    let job = "--wait --stage-out big --wrap 'head -c 2M /dev/zero >$ROTA_STAGE/big'";
    cluster.submit(job);
    let second = cluster.submit(job);
    cluster.refused(&format!("rota fetch {second}"), &["took over 8s", "wait for room", "3M"]);
}
