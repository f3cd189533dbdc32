//! Deleting old history.

use anyhow::{Context, Result};
use rota_common::id::BlobId;
use rota_common::text::join;
use rota_common::value::Timestamp;
use sqlx::{Connection, query, query_as};

use super::Store;

/// So many jobs go in one transaction, which scheduling waits for.
const SLICE: usize = 200;

impl Store {
    /// Deletes some jobs that ended before a time, and says whether more may be left.
    /// `in_use` knows the scripts of the jobs in memory.
    pub async fn purge(
        &mut self,
        before: Timestamp,
        in_use: impl Fn(BlobId) -> bool,
    ) -> Result<bool> {
        let purged = async {
            let mut transaction = self.writer.begin().await?;
            let oldest = query_as(
                "SELECT id, script FROM jobs WHERE NOT live AND ended < ? ORDER BY ended LIMIT ?",
            );
            let jobs: Vec<(i64, Option<Vec<u8>>)> =
                oldest.bind(before.0).bind(SLICE as i64).fetch_all(&mut *transaction).await?;
            let ids = format!("[{}]", join(jobs.iter().map(|(id, _)| id), ","));
            let statements = [
                "UPDATE identity SET last_job = max(last_job, (SELECT max(value) FROM json_each(?)))",
                "DELETE FROM jobs WHERE id IN (SELECT value FROM json_each(?))",
                "DELETE FROM steps WHERE job IN (SELECT value FROM json_each(?))",
                "DELETE FROM earlier_attempts WHERE job IN (SELECT value FROM json_each(?))",
            ];
            for statement in statements.into_iter().filter(|_| !jobs.is_empty()) {
                query(statement).bind(&ids).execute(&mut *transaction).await?;
            }
            let scripts = jobs.iter().filter_map(|(_, script)| {
                Some(BlobId::from_bytes(script.as_deref()?.try_into().ok()?))
            });
            for script in std::collections::BTreeSet::from_iter(scripts)
                .into_iter()
                .filter(|&script| !in_use(script))
            {
                let unused = "DELETE FROM blobs WHERE id = ?1 AND NOT EXISTS (SELECT * FROM jobs WHERE NOT live AND script = ?1)";
                query(unused).bind(&script.to_bytes()[..]).execute(&mut *transaction).await?;
            }
            transaction.commit().await.map(|()| jobs.len() == SLICE)
        };
        purged.await.with_context(|| format!("cannot purge the history in {}", self.path.display()))
    }
}
