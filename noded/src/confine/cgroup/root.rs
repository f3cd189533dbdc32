//! Making a node's tree, finding it again, and sweeping away those of dead nodes.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::unistd::{Pid, getpid};
use rota_common::id::Token;
use rota_common::wire::frame;
use serde::{Deserialize, Serialize};

use super::{Controller, Group, Tree, mounts};
use crate::confine::processes::keep_trying;

const RECORD: &str = "confine.root";
const PREFIX: &str = "rota-";

/// One instance of a node, as its spool records it.
#[derive(Serialize, Deserialize)]
pub struct Root {
    pub name: String,
    /// Or why there is none.
    pub tree: Result<Tree, String>,
}

impl Root {
    /// The files are locks that mark the tree as in use.
    pub fn open(spool: &Path) -> io::Result<(Self, Vec<File>)> {
        let record = spool.join(RECORD);
        let earlier: Option<Self> = fs::read(&record).and_then(|bytes| frame::decode(&bytes)).ok();
        if let Some(Self { name, tree: Ok(tree) }) = &earlier
            && tree.main().0.exists()
            && let Ok(locks) = tree.claim()
        {
            return Ok((Self { name: name.clone(), tree: Ok(tree.clone()) }, locks));
        }
        let name =
            earlier.map_or_else(|| format!("{PREFIX}{:016x}", Token::random().0), |e| e.name);
        let (tree, locks) = match Self::plant(&name) {
            Ok((tree, locks)) => (Ok(tree), locks),
            Err(reason) => (Err(reason), Vec::new()),
        };
        let root = Self { name, tree };
        fs::write(record, frame::encode(&root))?;
        Ok((root, locks))
    }

    fn plant(name: &str) -> Result<(Tree, Vec<File>), String> {
        let place = mounts::place_of(getpid())?;
        let tree = place.child(name);
        let locks = place.hand_down().and_then(|()| tree.claim()).map_err(|error| {
            tree.tops().for_each(|top| drop(top.remove()));
            error.to_string()
        })?;
        place.sweep();
        Ok((tree, locks))
    }

    pub fn adopt(&self, _spawner: Pid) -> io::Result<()> {
        Ok(())
    }

    pub fn remove(&self, spool: &Path) -> io::Result<()> {
        if let Ok(tree) = &self.tree {
            tree.destroy("", Instant::now() + Duration::from_secs(10))?;
        }
        fs::remove_file(spool.join(RECORD))
    }
}

impl Tree {
    /// Makes the tops, locks them, and sets what all jobs inherit.
    fn claim(&self) -> io::Result<Vec<File>> {
        let locks = self.tops().map(claim).collect::<io::Result<_>>()?;
        self.hand_down()?;
        let main = self.main();
        if self.is_v2() {
            unless_missing(main.write("memory.swap.max", 0))?;
        } else {
            main.write("memory.swappiness", 0)?;
            if main.number("memory.use_hierarchy") == Some(0) {
                main.write("memory.use_hierarchy", 1)?;
            }
            if let Some(cpuset) = self.top(Controller::Cpuset) {
                for file in ["cpuset.cpus", "cpuset.mems"] {
                    cpuset.write(file, cpuset.parent().read(file).trim())?;
                }
                cpuset.write("cgroup.clone_children", 1)?;
            }
        }
        Ok(locks)
    }

    /// On v2, lets the cgroups below use the controllers that every job needs.
    fn hand_down(&self) -> io::Result<()> {
        let Self::V2 { top, controllers } = self else { return Ok(()) };
        top.enable(controllers)
    }

    /// Removes the trees here that no daemon and no supervisor holds.
    fn sweep(&self) {
        for top in self.tops() {
            for stale in top.children().iter().filter(|child| is_root(child)) {
                let Some(_lock) = stale.seize() else { continue };
                // Supervisors lock only the main hierarchy, so elsewhere processes may have an owner.
                if top == self.main() {
                    let name = stale.0.file_name().unwrap_or_default().to_string_lossy();
                    drop(self.destroy(&name, Instant::now() + Duration::from_millis(200)));
                } else if stale.all_processes().is_empty() {
                    drop(stale.remove());
                }
            }
        }
    }
}

impl Group {
    /// On v2, lets the cgroups in this one use `controllers`.
    pub(super) fn enable(&self, controllers: &[Controller]) -> io::Result<()> {
        let words: Vec<String> = controllers.iter().map(|c| format!("+{}", c.name())).collect();
        self.write("cgroup.subtree_control", words.join(" "))
    }
}

/// Another daemon's sweep may remove the folder between its making and its locking.
fn claim(top: &Group) -> io::Result<File> {
    top.make()?;
    keep_trying(Instant::now() + Duration::from_secs(2), || {
        let before = top.make().and_then(|()| top.share())?;
        fs::metadata(&top.0).map(|_| before)
    })
}

fn is_root(group: &Group) -> bool {
    let random = group.0.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    random.is_some_and(|hex| hex.len() == 16 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// For a file that kernels without the feature lack.
pub(super) fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
