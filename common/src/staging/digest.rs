//! Naming content by its SHA-256.

use std::fmt::{self, Display};
use std::io::{self, Read, Write};

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::id::Token;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u64; 4]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hashed = Digesting::new(());
        hashed.note(bytes);
        hashed.finish().0
    }

    /// Its first half.
    pub fn token(self) -> Token {
        Token(self.0[0], self.0[1])
    }
}

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|word| write!(f, "{word:016x}"))
    }
}

/// Hashes and counts what is read or written through it.
pub struct Digesting<T> {
    inner: T,
    hash: Context,
    size: u64,
}

impl<T> Digesting<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, hash: Context::new(&SHA256), size: 0 }
    }

    pub fn finish(self) -> (Digest, u64) {
        let hash = self.hash.finish();
        let (words, _) = hash.as_ref().as_chunks();
        (Digest(std::array::from_fn(|index| u64::from_be_bytes(words[index]))), self.size)
    }

    fn note(&mut self, bytes: &[u8]) -> usize {
        self.hash.update(bytes);
        self.size += bytes.len() as u64;
        bytes.len()
    }
}

impl<T: Read> Read for Digesting<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        Ok(self.note(&buffer[..length]))
    }
}

impl<T: Write> Write for Digesting<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.inner.write(bytes)?;
        Ok(self.note(&bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_digest_that_sha256sum_prints() {
        let mut hashed = Digesting::new(io::sink());
        hashed.write_all(b"abc").unwrap();
        let (digest, size) = hashed.finish();
        let known = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!((digest.to_string().as_str(), size), (known, 3));
    }
}
