//! Which node daemons the controller lets in.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Child;

use rota_tests::{Cluster, SMALL};

/// A node daemon that `rota local` did not start. It logs to `extra.log`.
struct Extra(Child);

impl Extra {
    fn start(cluster: &Cluster, name: &str, key: &str) -> Self {
        let controller = cluster.ok("grep ^controller cluster/rota.toml");
        let paths = "spool_dir = 'extra'\nsocket = 'extra.sock'";
        cluster.write("extra.toml", &format!("{controller}\nkey_file = '{key}'\n{paths}"));
        let listener = OwnedFd::from(TcpListener::bind("127.0.0.1:0").expect("a port is free"));
        let script =
            format!("exec rota noded --config extra.toml --listen-stdin --name {name} 2>extra.log");
        Self(cluster.command(&script).stdin(listener).spawn().expect("bash runs"))
    }
}

impl Drop for Extra {
    fn drop(&mut self) {
        let pid = nix::unistd::Pid::from_raw(self.0.id() as i32);
        let _ = nix::sys::signal::kill(pid, nix::sys::signal::Signal::SIGTERM);
        let _ = self.0.wait();
    }
}

#[test]
fn a_wrong_key_is_turned_away_and_both_ends_say_so() {
    let cluster = Cluster::start(SMALL);
    cluster.ok("rota keygen other.key");
    let _extra = Extra::start(&cluster, "n1", "other.key");
    cluster.await_text("extra.log", "turned down this host's key");
    cluster.await_text("cluster/ctld.log", "\"n1\" does not have this cluster's key");
    cluster.submit("--wait -w n1 --wrap true");
}

#[test]
fn an_unknown_node_is_turned_away_and_both_ends_say_so() {
    let cluster = Cluster::start(SMALL);
    let _extra = Extra::start(&cluster, "n9", "cluster/rota.key");
    cluster.await_text("extra.log", "no [[node]] named n9");
    cluster.await_text("cluster/ctld.log", "turned node n9 away");
    assert_eq!(cluster.ok("sinfo -h -p batch -o %N"), "n[1-3]");
}
