//! A site's own `resume` and `suspend`, and what they can do wrong.

use rota_tests::{Cluster, Site};

use super::{ELASTIC, WAITS, attempts, await_all_off, await_reason, with_keys, with_programs};

/// Each call is noted in `calls`. `before` may hold a call up or end it, and sees the verb in `$verb`.
fn start(config: &str, before: &str) -> Cluster {
    let site = Site::default();
    for verb in ["resume", "suspend"] {
        let script = format!(
            "#!/bin/bash\ncd \"$(dirname \"$0\")\"\nverb={verb}\necho $verb \"$1\" >>calls\n\
             {before}\nexec rota machine $verb \"$1\"\n"
        );
        site.write(verb, &script);
    }
    with_programs(site, config, "SITE/resume", "SITE/suspend")
}

const LACKS_SPOTA: &str = "[[ $verb$1 != resumespota* || -e capacity ]] || exit 75";

#[test]
fn best_fit_progressive_takes_the_next_pool() {
    let cluster = start(ELASTIC, LACKS_SPOTA);
    let jobs = [(); 2].map(|()| cluster.submit("--wait --wrap true"));
    assert_eq!(jobs.map(|job| cluster.ok(&attempts(job))), ["COMPLETED|spotb1"; 2]);
    assert_eq!(cluster.ok("grep -c 'resume spota' calls"), "1");
}

#[test]
fn best_fit_waits_for_capacity() {
    let config = with_keys("rest_time = '5s'").replace("-progressive", "");
    let cluster = start(&config, LACKS_SPOTA);
    let job = cluster.submit("--wrap true");
    let why = format!("rota why {job} | grep -o 'NoCapacity\\|no capacity in pool [^;]*' | xargs");
    cluster.await_output(&why, "NoCapacity no capacity in pool spota[1-2]");
    cluster.ok("touch capacity");
    cluster.await_state(job, "COMPLETED");
    assert_eq!(cluster.ok("grep -v spota calls || true"), "");
}

#[test]
fn a_program_that_fails_is_quoted() {
    let cluster = start(ELASTIC, "[[ $verb = suspend ]] || { echo token expired >&2; exit 1; }");
    let job = cluster.submit("-c 8 --wrap true");
    let why = await_reason(&cluster, job, "NoCapacity");
    assert!(why.contains("resume ended with exit status: 1: token expired"), "{why}");
}

#[test]
fn a_machine_that_never_boots_is_given_up() {
    let cluster = start(&with_keys("boot_timeout = '10s'"), "[[ $1 != spota* ]] || exit 0");
    let job = cluster.submit("--wait --wrap true");
    assert!(!cluster.ok(&attempts(job)).contains("spota"));
    assert_eq!(cluster.ok("grep spota calls"), "resume spota1\nsuspend spota1");
}

#[test]
fn a_restart_in_any_state_neither_leaks_a_machine_nor_starts_one_twice() {
    let cluster =
        start(ELASTIC, "until [[ -e may-$verb ]]; do sleep 0.1; [[ -e calls ]] || exit; done");
    let state = "sinfo -h -n spota1 -o %t";
    let job = cluster.submit(&format!("--wrap '{WAITS}'"));
    cluster.await_text("calls", "resume spota1");
    cluster.kill("ctld");
    assert!(await_reason(&cluster, job, "Booting").contains("It waits for spota1, booting for"));
    assert_eq!(cluster.ok(state), "idle#");

    cluster.ok("touch may-resume");
    cluster.await_state(job, "RUNNING");
    cluster.kill("ctld");
    cluster.ok("touch go");
    cluster.await_state(job, "COMPLETED");
    cluster.await_text("calls", "suspend spota1");
    assert_eq!(cluster.ok(state), "idle%");

    cluster.kill("ctld");
    cluster.ok("touch may-suspend");
    await_all_off(&cluster);
    assert_eq!(cluster.read("calls"), "resume spota1\nsuspend spota1\nsuspend spota1\n");
    assert!(!cluster.path("cluster/spota1.pid").exists());
}
