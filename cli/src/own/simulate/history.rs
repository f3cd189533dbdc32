//! Asking the cluster for its jobs, and for all that decided when they ran.

use anyhow::Result;
use rota_common::value::Timestamp;
use rota_common::wire::request::HistoryQuery;
use rota_ctld::simulate::History;

use crate::client::Client;

pub fn fetch(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<History> {
    let mut client = Client::new()?;
    let (config, accounts) = (client.config()?, client.accounts()?);
    let records = client.history(&HistoryQuery { since, until, ..HistoryQuery::default() })?;
    let jobs = records.items.into_iter().map(|record| record.job).collect();
    Ok(History { jobs, config, nodes: client.cluster()?.nodes, accounts })
}
