//! The end-to-end tests. They are one binary, so that they are linked once.

mod setup;
