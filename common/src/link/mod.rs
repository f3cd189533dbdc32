//! The authenticated link between daemons.
//!
//! A link is TLS 1.3 with throwaway keys, which encrypts and proves nothing. The dialler, and after it
//! the listener, then proves the cluster's key with an HMAC over its role, its name and the
//! connection's exporter value. A proof is so worthless on any other connection, and no clock is needed.

mod handshake;
mod key;
mod tls;

use std::io;

pub use handshake::{Endpoint, Link, LinkError, Peer, Role};
pub use key::{Key, KeyError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::wire::frame;

/// Reads one frame and not a byte more. It must not be cancelled halfway and then called again.
pub async fn read<T: DeserializeOwned>(input: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    read_at_most(input, frame::LIMIT).await
}

async fn read_at_most<T: DeserializeOwned>(
    input: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<T> {
    let mut header = [0; 4];
    input.read_exact(&mut header).await?;
    let mut body = vec![0; frame::length(header, limit)?];
    input.read_exact(&mut body).await?;
    frame::decode(&body)
}

pub async fn write<T: Serialize>(
    output: &mut (impl AsyncWrite + Unpin),
    message: &T,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(256);
    frame::append(&mut buffer, message)?;
    output.write_all(&buffer).await?;
    output.flush().await
}

/// Writes what arrives on `queue` until it closes. Messages that are waiting go out together.
pub async fn write_all<T: Serialize>(
    output: &mut (impl AsyncWrite + Unpin),
    queue: &mut mpsc::UnboundedReceiver<T>,
) -> io::Result<()> {
    const BATCH: usize = 256 << 10;
    while let Some(message) = queue.recv().await {
        let mut buffer = Vec::with_capacity(1024);
        frame::append(&mut buffer, &message)?;
        while buffer.len() < BATCH
            && let Ok(message) = queue.try_recv()
        {
            frame::append(&mut buffer, &message)?;
        }
        output.write_all(&buffer).await?;
        output.flush().await?;
    }
    Ok(())
}
