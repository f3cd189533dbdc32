//! Jobs across unequal nodes.

use rota_tests::{Cluster, SMALL};

#[test]
fn tasks_fill_unequal_nodes() {
    let cluster = Cluster::start(SMALL);
    let nodes = cluster.ok("srun -N 3 -n 6 printenv SLURMD_NODENAME | sort | xargs");
    assert_eq!(nodes, "n1 n2 n2 n3 n3 n3");
}

#[test]
fn a_job_that_could_never_run_is_refused_with_the_numbers() {
    let cluster = Cluster::start(SMALL);
    cluster.refused("sbatch -n 4 -c 2 --wrap true", &["4 tasks", "2 CPUs"]);
    cluster.refused("sbatch --mem=4G --wrap true", &["4G", "3G"]);
    assert_eq!(cluster.ok("squeue -h -t all"), "");
}
