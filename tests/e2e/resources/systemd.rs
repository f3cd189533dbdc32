//! These change the host's units, so they run only in the throwaway guest of `tests/lab/on-v2`.

use rota_tests::{Site, is_alive};

use super::{NODE, assert_has};

#[test]
#[ignore = "tests/lab/on-v2 runs it"]
fn jobs_outlive_a_restart_of_the_daemons_unit() {
    let site = Site::default();
    let paths =
        [("key_file", "key"), ("state_dir", "state"), ("spool_dir", "spool"), ("socket", "socket")];
    let paths = paths.map(|(key, name)| format!("{key} = '{}'\n", site.path(name).display()));
    let partition = "[[partition]]\nname = 'p'\nnodes = 'n1'\ndefault = true";
    site.write("cluster/rota.toml", &format!("{}{NODE}{partition}", paths.concat()));
    let start = "systemd-run --collect -E ROTA_CONF";
    site.ok(&format!(
        "set -e; rota keygen key; rota link cluster/bin
         {start} -u test-ctld .bin/rota ctld; {start} -u test-noded .bin/rota noded --name n1"
    ));
    let script = "echo $$; until [ -e go ]; do sleep 0.1; done; exit 7";
    site.await_output("sinfo -h -o %T", "idle");
    site.ok(&format!("sbatch -o out --wrap '{script}'"));
    let pid = site.await_text("out", "\n");
    let scope = site.ok(&format!("ps -o unit= -p {pid}"));
    site.ok("systemctl restart test-noded; systemctl daemon-reload");
    assert!(is_alive(&pid));
    assert_eq!(site.ok("srun sh -c 'ps -o unit= -p $$'"), scope);
    site.ok("touch go");
    site.await_output("sacct -X -n -P -j 1 -o State,ExitCode", "FAILED|7:0");
    site.ok("systemctl stop test-noded test-ctld");
    site.await_output(&format!("systemctl is-active {scope}"), "inactive");
}

#[test]
#[ignore = "tests/lab/on-v2 runs it"]
fn a_users_delegated_scope_enforces_limits() {
    let site = Site::default();
    let script = "#!/bin/sh\nsrun -c 1 env -u OMP_NUM_THREADS nproc\n\
                  srun --mem=50M dd if=/dev/zero of=/dev/null bs=200M count=1\n\
                  sacct -X -n -P -j 2 -o State";
    let script = site.write("check", script);
    let local = format!("{} local -- {}", rota_tests::rota().display(), script.display());
    // Through PAM, so in a login session, from which only systemd can move a process.
    let ran =
        site.run(&format!("systemd-run -q --pipe --wait --uid=user1 -p PAMName=login {local}"));
    assert_eq!(ran.stdout, "1\nOUT_OF_MEMORY\n", "{ran:?}");
    assert_has(&ran.stderr, "its limit of 50M");
    assert!(!ran.stderr.contains("not enforced"), "{ran:?}");
    site.await_output("find /sys/fs/cgroup/user.slice -name 'rota-*'", "");
}
