//! One binary, which acts as the command that it was called as.

use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

use rota::{commands, report};

fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let named = |word: &OsStr| commands().find(|(name, _)| word == *name);
    // Either `sbatch ...` or `rota sbatch ...`.
    let called = arguments
        .iter()
        .take(2)
        .enumerate()
        .find_map(|(at, word)| Some((at, named(Path::new(word).file_name()?)?)));
    let Some((at, (name, main))) = called else {
        report::error("name one of Rota's commands");
        return ExitCode::from(2);
    };
    report::set_command(name);
    ExitCode::from(
        main(arguments.split_off(at + 1)).unwrap_or_else(|error| report::failure(&error)),
    )
}
