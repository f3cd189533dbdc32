use rota_tests::{Cluster, SMALL};

use super::assert_has;

#[test]
fn why_names_the_cause_of_each_end() {
    let cluster = Cluster::start(SMALL);
    let why = |job: u64| cluster.ok(&format!("rota why {job}"));
    for (arguments, state, expected) in [
        ("--wrap true", "COMPLETED", "with exit status 0."),
        ("--wrap 'exit 3'", "FAILED", "it exited with status 3."),
        ("--wrap no-such-program", "FAILED", "a command not found."),
        ("--wrap 'kill -USR1 $$'", "FAILED", "it was killed by signal 10 (USR1)."),
        ("--wrap 'srun false; true'", "COMPLETED", "Step 5.0 exited with status 1."),
        ("-o /dev/null/out --wrap true", "FAILED", "/dev/null/out"),
        ("-d afterok:2 --kill-on-invalid-dep=yes --wrap true", "CANCELLED", "afterok:2"),
    ] {
        let job = cluster.submit(arguments);
        cluster.await_state(job, state);
        assert_has(&why(job), expected);
    }
    let (held, me) = (cluster.submit("--hold --wrap true"), cluster.ok("id -un"));
    assert_has(&why(held), &format!("Job {held} is PENDING (JobHeldUser)."));
    cluster.ok(&format!("scancel {held}"));
    assert_eq!(why(held), format!("Job {held} was cancelled by {me} before it started."));
    let facts =
        r#"{"job":"2","state":"FAILED","cause":"exited","exit_status":3,"signal":0,"why":"Job 2"#;
    assert_has(&cluster.ok("rota why 2 --json"), facts);
    cluster.refused("rota why 99", &["there is no job 99"]);
}

#[test]
fn why_names_a_program_that_could_not_be_run() {
    let cluster = Cluster::start(SMALL);
    cluster.write("job.sh", "#!/no/shell\n");
    cluster.run("sbatch --wait job.sh; srun /no/program");
    for (job, expected) in [(1, "the script (#!/no/shell) on "), (2, "/no/program on ")] {
        cluster.await_state(job, "FAILED");
        let why = cluster.ok(&format!("rota why {job}"));
        assert_has(&why, &format!("could not run {expected}"));
        assert_has(&why, ": No such file or directory.");
    }
}

#[test]
fn an_arrays_tasks_are_told_in_order() {
    let cluster = Cluster::start(SMALL);
    cluster.ok("sbatch --wait -a 1-3 --wrap true");
    assert_eq!(cluster.ok("seff 1 | sed -n 's/^Array Job ID: //p'"), "1_1\n1_2\n1_3");
}

#[test]
fn seff_compares_use_with_the_request() {
    let cluster = Cluster::start(SMALL);
    cluster.ok("sbatch --wait -c 2 --mem=1G --wrap 'dd if=/dev/zero of=/dev/null bs=100M count=1'");
    let report = cluster.ok("seff 1");
    for line in [
        "State: COMPLETED (exit code 0)\nNodes: 1\nCores per node: 2\n",
        "Memory Utilized: 10",
        "% of 1.00 GB\n",
        "Next time: --mem=200M --time=00:05:00",
    ] {
        assert_has(&report, line);
    }
    cluster.submit("--hold --wrap true");
    assert_has(&cluster.ok("seff 2"), "the job has not run");
}
