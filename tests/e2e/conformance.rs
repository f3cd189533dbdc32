//! The cases in `tests/conformance`, apart from those that its `not-yet` file lists.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use rota_tests::{has_program, is_root, lacks, repository, rota};

/// Names, which may end in `*`. Each line goes on to give its reason.
fn not_yet() -> Vec<&'static str> {
    let lines = include_str!("../conformance/not-yet").lines();
    let entries = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    entries.map(|line| line.split_once(' ').expect("a reason follows the name").0).collect()
}

fn names(pattern: &str, case: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == case, |start| case.starts_with(start))
}

fn cases() -> Vec<(String, PathBuf)> {
    let files = fs::read_dir(repository().join("tests/conformance/cases")).expect("it exists");
    let named =
        |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(".sh")?.into(), path));
    let mut cases: Vec<_> = files.flatten().filter_map(|file| named(file.path())).collect();
    cases.sort();
    cases
}

#[test]
fn only_real_cases_are_left_out() {
    let cases = cases();
    for pattern in not_yet() {
        assert!(cases.iter().any(|(case, _)| names(pattern, case)), "no case is named {pattern}");
    }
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
    let (mut cases, not_yet) = (cases(), not_yet());
    cases.retain(|(case, _)| !not_yet.iter().any(|pattern| names(pattern, case)));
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
