//! The cases in `tests/conformance`.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use rota_tests::{has_program, is_root, lacks, repository, rota};

fn cases() -> Vec<(String, PathBuf)> {
    let files = fs::read_dir(repository().join("tests/conformance/cases")).expect("it exists");
    let named =
        |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(".sh")?.into(), path));
    let mut cases: Vec<_> = files.flatten().filter_map(|file| named(file.path())).collect();
    cases.sort();
    cases
}

#[test]
fn the_cases_pass() {
    let may_unshare = || Command::new("unshare").args(["-npmf", "true"]).output();
    if lacks("root", is_root())
        || lacks("ip, jq and pgrep", ["ip", "jq", "pgrep"].into_iter().all(has_program))
        || lacks("namespaces", may_unshare().is_ok_and(|output| output.status.success()))
    {
        return;
    }
    let mut cases = cases();
    // Those that wait out a time limit go first, so that the others run meanwhile.
    cases.sort_by_key(|(case, _)| !case.contains("limit"));
    // Most of a case's time is spent asleep.
    let at_once = 2 * thread::available_parallelism().map_or(1, usize::from).min(8);
    // A shell cannot trap a signal that it inherits as ignored, as it does in a background job.
    let output = Command::new("env")
        .arg("--default-signal")
        .arg(repository().join("tests/conformance/run"))
        .arg("rota")
        .args(cases.iter().map(|(_, path)| path))
        .env("ROTA", rota())
        .env("JOBS", env::var("JOBS").unwrap_or(at_once.to_string()))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let trouble: Vec<_> = report.lines().filter(|line| !line.starts_with("ok ")).collect();
    assert!(output.status.success(), "{}", trouble.join("\n"));
}
