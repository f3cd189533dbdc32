//! Removing what has expired, and inputs that no job needs when their room is wanted.

use std::collections::HashSet;

use anyhow::Result;
use rota_common::wire::depot::Item;
use tracing::warn;

use super::shelves::{Stored, list, touch};
use super::{Depot, lock};

impl Depot {
    pub(super) fn keep_sweeping(&self) -> ! {
        loop {
            if let Err(error) = self.sweep() {
                warn!("cannot remove expired staged files: {error:#}");
            }
            let limits = lock(&self.limits);
            let pause = limits.sweep_every().into();
            drop(self.limits_changed.wait_timeout(limits, pause));
        }
    }

    fn sweep(&self) -> Result<()> {
        let keep = self.limits().keep.into();
        let has_expired = |stored: &Stored| stored.time.elapsed().is_ok_and(|age| age > keep);
        for uid in self.shelves.users()? {
            for job in self.shelves.jobs(uid)? {
                for stored in list(&self.shelves.job(uid, job))?.into_iter().filter(has_expired) {
                    self.shelves.remove(uid, &stored)?;
                }
            }
            for stored in self.unneeded_inputs(uid, has_expired)? {
                self.shelves.remove(uid, &stored)?;
            }
        }
        Ok(())
    }

    /// The longest unused comes last. Being needed counts as a use.
    pub(super) fn unneeded_inputs(
        &self,
        uid: u32,
        among: impl Fn(&Stored) -> bool,
    ) -> Result<Vec<Stored>> {
        let mut inputs = list(&self.shelves.inputs(uid))?;
        inputs.retain(among);
        if inputs.is_empty() {
            return Ok(inputs);
        }
        let needed = self.records.needed_inputs(uid)?.into_iter();
        let needed: HashSet<_> = needed.map(|it| self.shelves.path(uid, Item::Input(it))).collect();
        inputs.extract_if(.., |it| needed.contains(&it.path)).for_each(|it| touch(&it.path));
        inputs.sort_by_key(|stored| std::cmp::Reverse(stored.time));
        Ok(inputs)
    }
}
