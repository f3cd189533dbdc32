//! Committing the core's changes.

use anyhow::{Context, Result};
use rota_common::job::Job;
use rota_common::wire::frame::encode;
use rota_core::Changes;
use sqlx::query_builder::Separated;
use sqlx::{Connection, QueryBuilder, Sqlite, SqliteConnection};

use super::{Store, step_number};

const INSERT_JOBS: &str =
    "INSERT INTO jobs (id, live, array_id, uid, name, state, ended, script, record) ";
/// The columns that indexes depend on are left alone, so SQLite does not rewrite those.
const OR_UPDATE_JOBS: &str = " ON CONFLICT DO UPDATE SET name = excluded.name, state = excluded.state, record = excluded.record";
const OR_RETIRE_JOBS: &str = " ON CONFLICT DO UPDATE SET live = 0, state = excluded.state, ended = excluded.ended, record = excluded.record";

impl Store {
    /// When this returns, the changes are on disk.
    pub async fn commit(&mut self, changes: &Changes) -> Result<()> {
        let written = async {
            let mut transaction = self.writer.begin().await?;
            write_jobs(&mut transaction, changes).await?;
            write_rest(&mut transaction, changes).await?;
            transaction.commit().await
        };
        written.await.with_context(|| format!("cannot write to {}", self.path.display()))
    }
}

async fn write_jobs(db: &mut SqliteConnection, changes: &Changes) -> sqlx::Result<()> {
    insert(db, INSERT_JOBS, OR_UPDATE_JOBS, &changes.jobs, |row, job| bind_job(row, job, true))
        .await?;
    insert(db, INSERT_JOBS, OR_RETIRE_JOBS, &changes.retired, |row, job| bind_job(row, job, false))
        .await?;
    insert(db, "INSERT INTO earlier_attempts ", "", &changes.superseded, |mut row, job| {
        row.push_bind(job.id.0 as i64).push_bind(job.attempt).push_bind(encode(job));
    })
    .await?;
    insert(db, "REPLACE INTO steps ", "", &changes.steps, |mut row, step| {
        row.push_bind(step.key.run.job.0 as i64)
            .push_bind(step.key.run.attempt)
            .push_bind(step_number(step.key.step));
        row.push_bind(step.ended.is_none()).push_bind(encode(step));
    })
    .await
}

fn bind_job(mut row: Row<'_>, job: &Job, live: bool) {
    row.push_bind(job.id.0 as i64)
        .push_bind(live)
        .push_bind(job.array.map(|array| array.id.0 as i64));
    row.push_bind(job.owner.uid)
        .push_bind(job.spec.name.as_str())
        .push_bind(<&str>::from(job.state));
    row.push_bind(job.end.as_ref().filter(|_| !live).map(|end| end.at.0));
    row.push_bind(job.script.map(|script| script.to_bytes().to_vec())).push_bind(encode(job));
}

async fn write_rest(db: &mut SqliteConnection, changes: &Changes) -> sqlx::Result<()> {
    let stored: Vec<_> =
        changes.blobs.iter().filter_map(|(id, content)| Some((id, content.as_ref()?))).collect();
    insert(db, "INSERT OR IGNORE INTO blobs ", "", &stored, |mut row, (id, content)| {
        row.push_bind(&id.to_bytes()[..]).push_bind(content.as_slice());
    })
    .await?;
    for (id, _) in changes.blobs.iter().filter(|(_, content)| content.is_none()) {
        sqlx::query("DELETE FROM blobs WHERE id = ?")
            .bind(&id.to_bytes()[..])
            .execute(&mut *db)
            .await?;
    }
    insert(db, "INSERT INTO memos ", "", &changes.memos, |mut row, memo| {
        row.push_bind(memo.number as i64).push_bind(encode(memo));
    })
    .await?;
    if let Some(oldest) = changes.oldest_memo {
        sqlx::query("DELETE FROM memos WHERE number < ?")
            .bind(oldest as i64)
            .execute(&mut *db)
            .await?;
    }
    if let Some(partitions) = &changes.partitions {
        sqlx::query("DELETE FROM partitions").execute(&mut *db).await?;
        insert(
            db,
            "INSERT INTO partitions (name, record) ",
            "",
            partitions,
            |mut row, partition| {
                row.push_bind(partition.name().as_str()).push_bind(encode(partition));
            },
        )
        .await?;
    }
    let policy = [
        ("accounts", changes.accounts.as_ref().map(encode)),
        ("reservations", changes.reservations.as_ref().map(encode)),
        ("usage", changes.usage.as_ref().map(encode)),
    ];
    let policy: Vec<_> = policy.into_iter().filter(|(_, record)| record.is_some()).collect();
    insert(db, "REPLACE INTO policy ", "", &policy, |mut row, (name, record)| {
        row.push_bind(name).push_bind(record);
    })
    .await?;
    insert(db, "REPLACE INTO nodes ", "", &changes.nodes, |mut row, node| {
        row.push_bind(node.name.as_str()).push_bind(encode(node));
    })
    .await
}

type Row<'a> = Separated<'a, Sqlite, &'static str>;

/// Each statement crosses to sqlx's thread and back, so it carries many rows. Their number is a
/// power of two, which keeps the statements few enough to stay prepared.
async fn insert<T>(
    db: &mut SqliteConnection,
    head: &str,
    tail: &str,
    mut rows: &[T],
    bind: impl Fn(Row<'_>, &T),
) -> sqlx::Result<()> {
    while !rows.is_empty() {
        let chunk;
        (chunk, rows) = rows.split_at(1 << rows.len().min(64).ilog2());
        QueryBuilder::new(head)
            .push_values(chunk, &bind)
            .push(tail)
            .build()
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}
