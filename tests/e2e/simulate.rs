//! `rota simulate`.

use rota_tests::{Cluster, SMALL, Site};

/// On four CPUs: a job that runs, a long one behind it, a short one, and one without a run time.
const TRACE: &str = "; MaxProcs: 4
11 100 -1 60 -1 -1 -1 4 60 -1 1 1 -1 -1 -1 -1 -1 -1
12 110 -1 600 -1 -1 -1 4 600 -1 1 2 -1 -1 -1 -1 -1 -1
13 120 -1 30 -1 -1 -1 2 45 -1 1 3 -1 -1 -1 -1 -1 -1
14 130 -1 -1 -1 -1 -1 2 45 -1 5 3 -1 -1 -1 -1 -1 -1
";

fn with_trace() -> Site {
    let site = Site::default();
    site.write("t.swf", TRACE);
    site
}

#[track_caller]
fn assert_has(output: &str, rows: &[&str]) {
    let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
    rows.iter().for_each(|row| assert!(words.contains(row), "{row} is not in\n{output}"));
}

#[test]
fn a_trace_gives_figures_a_schedule_and_a_plot() {
    let site = with_trace();
    let output =
        site.ok("gzip t.swf; rota simulate t.swf.gz --policy easy --schedule s --plot p.svg 2>&1");
    assert!(output.starts_with("Cluster"), "progress is only for a terminal: {output}");
    assert_has(&output, &["4 CPUs", "Jobs 3 Left out 1", "Mean bounded slowdown 8.14"]);
    assert_eq!(
        site.read("s"),
        "job,submit,start,end,cpus\n11,100,100,160,4\n12,110,160,760,4\n13,120,760,790,2\n"
    );
    assert_has(&site.read("p.svg"), &["<svg xmlns", "CPUs in use", "Waiting jobs", "</svg>"]);
}

#[test]
fn a_config_chooses_the_policy_or_the_cluster() {
    let site = with_trace();
    site.write("policy.toml", "[scheduling]\npolicy = 'responsive'");
    let output = site.ok("rota simulate t.swf --config policy.toml --schedule s");
    assert_eq!(output, site.ok("rota simulate t.swf --policy responsive"));
    assert_has(&site.read("s"), &["12,110,190,790,4 13,120,160,190,2"]);

    site.write("small.toml", "[[node]]\nnames = 'n[1-3]'\ncpus = 1");
    let output = site.ok("rota simulate t.swf --config small.toml");
    assert_has(&output, &["3 CPUs on 3 nodes", "Jobs 1", "Refused 2 (first job 11: "]);
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let site = with_trace();
    site.write("cut.swf", &TRACE[..80]);
    site.write("vague.toml", "[[node]]\nnames = 'n1'");
    site.write("tiny.toml", "[[node]]\nnames = 'n1'\ncpus = 1");
    site.refused("rota simulate cut.swf", &["cut.swf: line 3", "18 fields"]);
    site.refused("rota simulate none.swf", &["cannot read none.swf"]);
    site.refused("rota simulate /dev/null", &["no job to replay"]);
    site.refused("rota simulate t.swf --config vague.toml", &["n1 needs `cpus`"]);
    site.refused("rota simulate t.swf --config tiny.toml", &["job 11 is refused"]);
    site.refused("rota simulate t.swf --plot p.png", &["p.svg"]);
    site.refused("rota simulate t.swf --schedule no/s >out", &["cannot write no/s"]);
    assert_has(&site.read("out"), &["Jobs 3"]);
    site.refused("rota simulate t.swf --schedule ./t.swf", &["would destroy"]);
    assert_eq!(site.read("t.swf"), TRACE);
}

#[test]
fn the_history_is_replayed_on_its_own_cluster_or_another() {
    let cluster = Cluster::start(SMALL);
    let jobs = ["-n 6 --wrap true", "-n 2 --wrap true"].map(|job| cluster.submit(job));
    jobs.iter().for_each(|job| cluster.await_state(job, "COMPLETED"));
    cluster.submit("--hold --wrap true");
    let output = cluster.ok("rota simulate --history --schedule s");
    assert_has(&output, &["6 CPUs on 3 nodes", "Jobs 2 Left out 1"]);
    assert_eq!(
        cluster.ok("cut -d, -f1,5 s | xargs"),
        format!("job,cpus {},6 {},2", jobs[0], jobs[1])
    );

    cluster.write("policy.toml", "[scheduling]\npolicy = 'responsive'");
    let output = cluster.ok("rota simulate --history --config policy.toml");
    assert_has(&output, &["6 CPUs on 3 nodes Policy responsive", "Jobs 2"]);
    cluster.refused("rota simulate --history --until 2001-01-01", &["no job to replay"]);
}
