//! Puts a job's inputs in its stage.
//!
//! Each is unpacked once, into the owner's cache. A stage gets folders of its own and hard links to
//! the cache's files, so it costs no copy and outlives the cache. The files are read-only, and the
//! seal shows if a job has changed one all the same.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::syncfs;
use rota_common::staging::archive::{self, Member};
use rota_common::staging::{Digesting, Input, Trouble, path_below};
use rota_common::wire::depot::Item;
use serde::{Deserialize, Serialize};

use super::{Report, call_depot};

const SEAL: &str = "seal";
const READ_ONLY: u32 = 0o555;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub stage: PathBuf,
    /// Each with its folder in the cache.
    pub inputs: Vec<(Input, PathBuf)>,
}

impl Delivery {
    pub(super) fn deliver(&self, socket: &Path) -> Report {
        for (input, cache) in &self.inputs {
            match self.provide(input, cache, socket) {
                Ok(()) => {}
                Err(Trouble::Broken(why)) => return Report::TryAgain(why),
                Err(trouble) => {
                    return Report::Failed(format!("--stage-in {}: {trouble}", input.path));
                }
            }
        }
        Report::Done
    }

    fn provide(&self, input: &Input, cache: &Path, socket: &Path) -> Result<(), Trouble> {
        let name = path_below(&input.name).filter(|name| name.components().count() == 1);
        let name = name.ok_or_else(|| io::Error::other("its name leads outside the stage"))?;
        let place = self.stage.join(name);
        // Jobs that start together wait here for the one that downloads.
        let lock = File::open(cache)?;
        lock.lock_shared()?;
        if link_if_sealed(cache, &place)? {
            return Ok(());
        }
        lock.unlock()?;
        lock.lock()?;
        if link_if_sealed(cache, &place)? {
            return Ok(());
        }
        clear(cache)?;
        download(input, cache, socket).inspect_err(|_| drop(clear(cache)))?;
        remove(&place)?;
        let seal = link(cache, &place)?;
        // The cache outlives a power cut, and the seal must not vouch for files that did not.
        syncfs(&lock).map_err(io::Error::from)?;
        Ok(fs::write(cache.join(SEAL), seal)?)
    }
}

fn download(input: &Input, cache: &Path, socket: &Path) -> Result<(), Trouble> {
    call_depot(socket)?.get(Item::Input(input.digest), (0, u64::MAX), |content, _| {
        let mut content = Digesting::new(content);
        archive::unpack(&mut content, cache, READ_ONLY)?;
        if content.finish() != (input.digest, input.size) {
            return Err(io::Error::other("the controller's copy is damaged"));
        }
        Ok(())
    })
}

fn link_if_sealed(cache: &Path, place: &Path) -> io::Result<bool> {
    let Ok(seal) = fs::read_to_string(cache.join(SEAL)) else { return Ok(false) };
    remove(place)?;
    Ok(link(cache, place).is_ok_and(|found| found == seal))
}

/// Gives a digest of the names, permissions, sizes and times that it came across.
fn link(cache: &Path, place: &Path) -> io::Result<String> {
    let (content, mut seen) = (cache.join(Input::CONTENT), Digesting::new(io::sink()));
    let mut note = |path: &Path, found: &Metadata| {
        seen.write_all(path.strip_prefix(cache).unwrap_or(path).as_os_str().as_bytes())?;
        let file = found.is_file().then(|| (found.len(), found.mtime(), found.mtime_nsec()));
        write!(seen, "\0{:o} {file:?}\0", found.mode())
    };
    archive::walk(&Member { name: place.into(), source: content }, |member, found| {
        note(&member.source, found)?;
        if found.is_dir() {
            DirBuilder::new().mode(found.mode() & 0o777).create(&member.name)
        } else {
            fs::hard_link(&member.source, &member.name)
        }
    })?;
    Ok(seen.finish().0.to_string())
}

fn clear(cache: &Path) -> io::Result<()> {
    remove(&cache.join(SEAL))?;
    fs::read_dir(cache)?.try_for_each(|entry| remove(&entry?.path()))
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}
