//! Asking the cluster for its jobs, and for all that decided when they ran.

use anyhow::Result;
use rota_common::value::Timestamp;
use rota_common::wire::request::{HistoryQuery, Query, Reply};
use rota_ctld::simulate::History;

use crate::client::{Client, unexpected};

pub fn fetch(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<History> {
    let mut client = Client::new()?;
    let config = match client.query(Query::Config)? {
        Reply::Config(config) => *config,
        other => return Err(unexpected(&other)),
    };
    let accounts = match client.query(Query::Accounts)? {
        Reply::Accounts(accounts) => *accounts,
        other => return Err(unexpected(&other)),
    };
    let records = client.history(&HistoryQuery { since, until, ..HistoryQuery::default() })?;
    let jobs = records.items.into_iter().map(|record| record.job).collect();
    Ok(History { jobs, config, nodes: client.cluster()?.nodes, accounts })
}
