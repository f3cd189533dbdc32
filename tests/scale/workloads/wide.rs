//! `srun` across 16 and across 128 real node daemons on this host.

use std::time::Duration;

use anyhow::Result;
use rota_tests::Cluster;

use crate::emulation::Nodes;
use crate::figures::{in_turns, print, sized};

pub fn run() -> Result<()> {
    let mut widths = [sized(16), sized(128)];
    let cluster = Cluster::start(&Nodes::config(widths[1], 1));
    let trial = |nodes: &mut usize| {
        let micros = cluster.ok(&format!(
            "until [ -z \"$(squeue -h)\" ]; do :; done
             began=${{EPOCHREALTIME/./}}; srun -N {nodes} true && echo $((${{EPOCHREALTIME/./}} - began))"
        ));
        Ok(Duration::from_micros(micros.parse()?))
    };
    print("wide.srun", in_turns(&mut widths, 15, trial)?, "ms");
    Ok(())
}
