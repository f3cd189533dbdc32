//! `#SBATCH` lines, as options.

use crate::report::Fatal;
use crate::script::{Directive, Script, dash_hint};
use crate::slurm::options::{
    CommandLine, NO_HETEROGENEOUS_JOBS, Options, Origin, Tool, request_error, usage_error,
};

pub const PREFIX: &str = "#SBATCH";

/// Applies every directive that can be read, and returns what is wrong with the others.
pub fn apply(script: &Script, options: &mut Options) -> Vec<Fatal> {
    let directives = script.directives(PREFIX);
    options.warnings.extend(directives.warnings);
    let mut errors: Vec<_> = directives.errors.into_iter().map(request_error).collect();
    for directive in directives.found {
        let hint = dash_hint(&bstr::concat(&directive.words));
        if let Err(error) = apply_one(directive, options) {
            errors.push(Fatal { message: error.message + &hint, ..error });
        }
    }
    errors
}

fn apply_one(Directive { line, words }: Directive, options: &mut Options) -> Result<(), Fatal> {
    let at_line = |error: Fatal| Fatal { message: format!("line {line}: {error}"), ..error };
    let read = CommandLine::of(Tool::Sbatch, words, Origin::Directive(line)).map_err(at_line)?;
    if let Some(word) = read.operands.first() {
        let cause = if word.eq_ignore_ascii_case(b"hetjob") || word.eq_ignore_ascii_case(b"packjob")
        {
            NO_HETEROGENEOUS_JOBS.into()
        } else if read.settings.is_empty() {
            format!("`{word}` is not an option; options start with - or --")
        } else {
            format!(
                "stray word `{word}`; put quotes around a value with spaces, no space around =, and # before a comment"
            )
        };
        return Err(at_line(usage_error(cause)));
    }
    read.settings.into_iter().try_for_each(|setting| options.apply(setting))
}
