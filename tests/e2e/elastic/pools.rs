//! The local provider, whose machines are real node daemons.

use rota_tests::{Cluster, Site, is_alive};

use super::{ELASTIC, WAITS, await_all_off, await_reason, with_keys};

#[test]
fn a_node_is_off_until_a_job_needs_it_and_goes_off_again() {
    let cluster = Cluster::start_in(Site::unprivileged(), ELASTIC);
    await_all_off(&cluster);
    let state = cluster.ok("scontrol show node small1 | grep -o 'State=[^ ]*'");
    assert_eq!(state, "State=IDLE+CLOUD+POWERED_DOWN");
    assert!(cluster.ok("rota why small1").contains("off until a job needs it"));

    let job = cluster.submit(&format!("--wrap '{WAITS}'"));
    cluster.await_state(job, "RUNNING");
    assert_eq!(cluster.ok("sinfo -h -t mix -o '%t %N'"), "mix spota1");
    let daemon = cluster.pid("spota1");
    cluster.ok("touch go");
    await_all_off(&cluster);
    assert!(!is_alive(daemon));
    assert_eq!(cluster.ok("srun printenv SLURMD_NODENAME"), "small1");
}

#[test]
fn a_wide_job_starts_on_a_mix_of_kinds() {
    let cluster = Cluster::start(ELASTIC);
    let tasks = cluster.ok("srun -n 10 printenv SLURMD_NODENAME | sort | uniq -c | xargs");
    assert_eq!(tasks, "8 large1 2 small1");
}

#[test]
fn no_more_machines_start_than_the_queue_can_use_or_the_cap_allows() {
    let cluster = Cluster::start(&with_keys("max_cost = 0.3"));
    cluster.submit(&format!("--array 1-6 --wrap '{WAITS}'"));
    cluster.await_output("squeue -h -t running | wc -l", "6");
    assert_eq!(cluster.ok("sinfo -h -t powered_down -o %N"), "large[1-2],small[1-2],spotb[1-2]");

    let capped = cluster.submit("-c 4 --wrap true");
    let why = await_reason(&cluster, capped, "AtCap");
    assert!(why.contains("cap of 0.30 an hour (max_cost): 2 machines at 0.24 an hour"), "{why}");
    cluster.refused("sbatch -N 3 --wrap true", &["3 machines at 0.37 an hour", "max_cost"]);
    cluster.ok("touch go");
    cluster.await_state(capped, "COMPLETED");
}

#[test]
fn sacct_and_seff_show_what_a_job_cost() {
    let cluster = Cluster::start(&ELASTIC.replace("cost = 0.12", "cost = 0.072"));
    let job = cluster.submit("--wait -c 2 --wrap 'sleep 1'");
    let row = cluster.ok(&format!("sacct -XnP -j {job} -o Cost,ElapsedRaw"));
    let [cost, seconds] = [0, 1].map(|at| row.split('|').nth(at).unwrap().parse::<f64>().unwrap());
    // Half of the machine is 0.00001 a second.
    assert!((seconds - 0.1..seconds + 1.1).contains(&(cost * 1e5)), "{row}");
    let line = cluster.ok(&format!("seff {job} | grep ^Cost"));
    assert!(line.starts_with("Cost: 0.000") && line.ends_with("(0.036 an hour)"), "{line}");
}

#[test]
fn rota_local_leaves_no_machine_behind() {
    let mut cluster = Cluster::start(&ELASTIC.replace("\"3s\"", "\"1h\""));
    cluster.submit("--wrap 'echo $$ >pid; exec sleep 1000'");
    let (job, daemon) = (cluster.await_text("pid", "\n"), cluster.pid("spota1"));
    cluster.restart();
    assert!(!is_alive(job) && !is_alive(daemon));
    assert_eq!(cluster.ok("sinfo -h -o '%t %D'"), "idle~ 8");
}

#[test]
fn a_machine_that_is_on_cannot_be_removed_from_the_config() {
    let pool = "[elastic]\nprovider = 'local'\nidle_time = '1h'\n[[pool]]\nnames = 'old1'\ncpus = 1\nmemory = '1G'\ncost = 1\n";
    let cluster = rota_tests::Cluster::start(pool);
    cluster.ok("sbatch --wait --wrap true && sed -i /^names/s/old1/new1/ cluster/rota.toml");
    cluster.refused("scontrol reconfigure", &["old1 is not off", "old config stays"]);
}
