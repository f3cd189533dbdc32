//! Who is asking. Every route but the dashboard's files lies behind [`admit`].

use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use rota_common::bearer::{Bearer, Scope};
use rota_common::staging::Digest;
use rota_common::value::Timestamp;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::limits::Allowance;
use super::problem::Problem;
use super::{Server, Shared};
use crate::client::Client;

/// The holder of a valid token.
#[derive(Clone)]
pub struct User {
    pub bearer: Bearer,
    pub allowance: Allowance,
    pub server: Shared,
}

pub async fn admit(
    State(server): State<Shared>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let bearer = authenticate(&server, request.headers())?;
    let allowance = server.limits.admit(bearer.holder.owner.uid, Instant::now())?;
    if bearer.scope == Scope::Metrics && request.uri().path() != "/metrics" {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this token opens only /metrics"));
    }
    // Taken before the body is read, so that it bounds memory too.
    let _turn = allowance.turns.clone().acquire_owned().await;
    request.extensions_mut().insert(User { bearer, allowance, server });
    Ok(next.run(request).await)
}

fn authenticate(server: &Server, headers: &HeaderMap) -> Result<Bearer, Problem> {
    let refuse = |why: &str| Problem::new(StatusCode::UNAUTHORIZED, why);
    let given = headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
    let Some((_, secret)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return Err(refuse("send `Authorization: Bearer TOKEN`, with one from `rota token`"));
    };
    // The time that this takes can tell only of the hash.
    let known = server.feed.bearers().borrow().get(&Digest::of(secret.trim().as_bytes())).cloned();
    match known {
        Some(bearer) if bearer.expires > Timestamp::now() => Ok(bearer),
        Some(_) => Err(refuse("this token has expired; `rota token` prints a new one")),
        None => {
            Err(refuse("this token is unknown, expired or revoked; `rota token` prints a new one"))
        }
    }
}

impl User {
    pub fn client(&self) -> Client {
        self.server.client(self.bearer.holder.clone())
    }

    /// Does a command's work in the user's name, on a thread where it may block.
    pub async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Client) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let mut client = self.client();
        Ok(spawn_blocking(move || work(&mut client)).await.map_err(anyhow::Error::from)??)
    }

    /// Returns when the token has expired or is revoked, so that a stream can end with it.
    pub async fn signed_out(self) {
        let mut bearers = self.server.feed.bearers();
        tokio::select! {
            _ = bearers.wait_for(|all| !all.contains_key(&self.bearer.digest)) => {}
            () = sleep(Duration::from(self.bearer.expires - Timestamp::now())) => {}
        }
    }
}
