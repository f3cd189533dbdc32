//! The tasks' output and this command's own messages, on their way to standard output and error.

use std::fmt::Display;
use std::io::{self, IsTerminal, stderr, stdout};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::stat::fstat;
use rota_common::wire::stream::{Route, Start, Stream};

use super::Conduct;
use super::events::Postbox;
use super::lines::Lines;
use super::writer::Writer;
use crate::report;

/// An unfinished line of one of several tasks is taken for a prompt after so long.
const PROMPT: Duration = Duration::from_millis(100);
const STREAMS: [Stream; 2] = [Stream::Output, Stream::Error];

pub struct Output {
    streams: [Merged; 2],
    /// One for each stream, or one for both if they lead to the same place, which keeps their order.
    writers: Vec<Writer>,
    postbox: Postbox,
    /// A terminal in raw mode does not return the carriage by itself.
    raw_terminal: bool,
    /// Set once the user has ended the step and nobody reads.
    discarding: bool,
}

struct Merged {
    lines: Lines,
    shows_prompts: bool,
    /// When the unfinished lines will be shown, unless more comes.
    release_at: Option<Instant>,
}

impl Output {
    pub fn new(start: &Start, tasks: u32, conduct: &Conduct, postbox: Postbox) -> Self {
        let pty = start.pty.is_some();
        let merged = |route: &Route, terminal: bool| {
            let writers = if *route == Route::Relay && !pty { tasks } else { 1 };
            Merged {
                lines: Lines::new(tasks, writers, start.label && !pty, terminal),
                shows_prompts: terminal || conduct.unbuffered,
                release_at: None,
            }
        };
        let identity = |stat: nix::Result<libc::stat>| stat.map(|stat| (stat.st_dev, stat.st_ino));
        let places = if identity(fstat(stdout())) == identity(fstat(stderr())) { 1 } else { 2 };
        let errors_on_terminal = stderr().is_terminal();
        Self {
            streams: [
                merged(&start.output, stdout().is_terminal()),
                merged(&start.error, errors_on_terminal),
            ],
            writers: (0..places).map(|_| Writer::default()).collect(),
            postbox,
            raw_terminal: pty && errors_on_terminal,
            discarding: false,
        }
    }

    pub fn relay(&mut self, rank: u32, stream: Stream, data: Vec<u8>) -> Result<()> {
        let merged = &mut self.streams[stream as usize];
        let ready = merged.lines.push(rank, data);
        merged.release_at =
            (merged.shows_prompts && merged.lines.holds_any()).then(|| Instant::now() + PROMPT);
        if self.discarding { Ok(()) } else { self.write(stream, ready) }
    }

    /// Like [`report::note`], but in its place among the tasks' lines, and without blocking.
    pub fn note(&mut self, message: impl Display) -> Result<()> {
        let line = report::line(message);
        let line = if self.raw_terminal { line.replace('\n', "\r\n") } else { line };
        self.write(Stream::Error, line.into_bytes())
    }

    pub fn error(&mut self, message: impl Display) -> Result<()> {
        self.note(format_args!("error: {message}"))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.streams.iter().filter_map(|merged| merged.release_at).min().filter(|_| !self.is_full())
    }

    pub fn show_prompts(&mut self, now: Instant) -> Result<()> {
        // While nothing is taken from the nodes, the rest of a line may be waiting there.
        let full = self.is_full();
        for stream in STREAMS {
            let merged = &mut self.streams[stream as usize];
            if full {
                merged.release_at = merged.release_at.map(|_| now + PROMPT);
            } else if merged.release_at.take_if(|at| *at <= now).is_some() {
                let ready = merged.lines.release();
                self.write(stream, ready)?;
            }
        }
        Ok(())
    }

    /// No task will write any more.
    pub fn finish(&mut self) -> Result<()> {
        for stream in STREAMS {
            let rest = self.streams[stream as usize].lines.finish();
            self.write(stream, rest)?;
        }
        Ok(())
    }

    /// From now on the tasks' output is dropped, so that they can end.
    pub fn discard(&mut self) {
        self.discarding = true;
    }

    pub fn is_full(&self) -> bool {
        !self.discarding && self.writers.iter().any(Writer::is_full)
    }

    pub fn is_written(&self) -> bool {
        self.writers.iter().all(Writer::is_idle)
    }

    /// Why standard output or error cannot be written.
    pub fn failure(&self) -> Option<&io::Error> {
        self.writers.iter().find_map(Writer::error)
    }

    fn write(&mut self, stream: Stream, data: Vec<u8>) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let writer = stream as usize % self.writers.len();
        self.writers[writer].write(stream, data, &self.postbox)
    }
}
