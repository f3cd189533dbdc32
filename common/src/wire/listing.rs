//! How a page of jobs travels: each owner and each request once, and then rows that point to them.
//! Requests are most of a job's bytes, and most jobs in a long queue have their neighbours'.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::request::{JobSteps, Page};
use crate::job::{Job, JobSpec, JobView, Owner};

pub trait Row: Clone {
    fn job(&mut self) -> &mut Job;
}

impl Row for JobView {
    fn job(&mut self) -> &mut Job {
        &mut self.job
    }
}

impl Row for JobSteps {
    fn job(&mut self) -> &mut Job {
        &mut self.job
    }
}

/// A part of a job that a row leaves out. The blank stands in its place meanwhile.
pub trait Part: Sized + 'static {
    fn the_blank() -> &'static Arc<Self>;

    fn blank() -> Arc<Self> {
        Self::the_blank().clone()
    }

    fn is_blank(part: &Arc<Self>) -> bool {
        Arc::ptr_eq(part, Self::the_blank())
    }
}

impl Part for Owner {
    fn the_blank() -> &'static Arc<Self> {
        static BLANK: LazyLock<Arc<Owner>> = LazyLock::new(Arc::default);
        &BLANK
    }
}

impl Part for JobSpec {
    fn the_blank() -> &'static Arc<Self> {
        static BLANK: LazyLock<Arc<JobSpec>> = LazyLock::new(Arc::default);
        &BLANK
    }
}

#[derive(Serialize, Deserialize)]
struct Listing<T> {
    owners: Vec<Arc<Owner>>,
    specs: Vec<Arc<JobSpec>>,
    /// Each row with the places of its owner and its request.
    page: Page<(usize, usize, T)>,
}

#[derive(Default)]
struct Table<P> {
    parts: Vec<Arc<P>>,
    places: HashMap<*const P, usize>,
}

impl<P: Part> Table<P> {
    fn take(&mut self, part: &mut Arc<P>) -> usize {
        let part = std::mem::replace(part, P::blank());
        *self.places.entry(Arc::as_ptr(&part)).or_insert_with(|| {
            self.parts.push(part);
            self.parts.len() - 1
        })
    }
}

pub fn serialize<T: Row + Serialize, S: Serializer>(
    page: &Page<T>,
    out: S,
) -> Result<S::Ok, S::Error> {
    let (mut owners, mut specs) = (Table::default(), Table::default());
    let strip = |mut row: T| {
        let job = row.job();
        (owners.take(&mut job.owner), specs.take(&mut job.spec), row)
    };
    let items = page.items.iter().cloned().map(strip).collect();
    let page = Page { items, next: page.next, unknown: page.unknown.clone() };
    Listing { owners: owners.parts, specs: specs.parts, page }.serialize(out)
}

pub fn deserialize<'de, T: Row + Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<Page<T>, D::Error> {
    let Listing { owners, specs, page } = Listing::<T>::deserialize(input)?;
    let restore = |(owner, spec, mut row): (usize, usize, T)| {
        let job = row.job();
        (job.owner, job.spec) = (owners.get(owner)?.clone(), specs.get(spec)?.clone());
        Some(row)
    };
    let items: Option<_> = page.items.into_iter().map(restore).collect();
    let items = items.ok_or_else(|| D::Error::custom("a row names a part that its page lacks"))?;
    Ok(Page { items, next: page.next, unknown: page.unknown })
}
