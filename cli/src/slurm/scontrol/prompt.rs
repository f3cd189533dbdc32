//! Commands from standard input.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};

use super::Session;
use super::keyword::abbreviates;

pub fn run(session: &mut Session) -> Result<()> {
    let (mut previous, at_terminal) = (String::new(), io::stdin().is_terminal());
    loop {
        if at_terminal {
            write!(io::stdout(), "scontrol: ")?;
            io::stdout().flush()?;
        }
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            return Ok(());
        } else if line.trim() != "!!" {
            previous = line;
        }
        match obey(session, &previous) {
            Ok(Next::Quit) => return Ok(()),
            Ok(Next::Read) => {}
            // Output has failed, and would again.
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => session.fail(format_args!("{error:#}")),
        }
    }
}

enum Next {
    Read,
    Quit,
}

fn obey(session: &mut Session, line: &str) -> Result<Next> {
    let words = split(line)?;
    let Some((verb, rest)) = words.split_first() else { return Ok(Next::Read) };
    let is = |name: &str| verb.len() >= 3 && abbreviates(verb, name);
    match () {
        () if is("exit") || is("quit") || verb == "q" => return Ok(Next::Quit),
        () if is("all") || is("hide") => session.all = is("all"),
        () if is("quiet") || is("verbose") => session.quiet = is("quiet"),
        () if is("details") => session.details = true,
        () if is("oneliner") => session.oneliner = true,
        () => session.run(verb, rest)?,
    }
    Ok(Next::Read)
}

/// At spaces outside quotes, up to a `#` that begins a word.
fn split(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in line.chars() {
        match (quote, c) {
            (None, '#') if word.is_none() => break,
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            (None, '"' | '\'') => (quote, word) = (Some(c), Some(word.unwrap_or_default())),
            _ if quote == Some(c) => quote = None,
            _ => word.get_or_insert_default().push(c),
        }
    }
    ensure!(quote.is_none(), "a quote is not closed in: {}", line.trim());
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_words_together() {
        let words = split(" update Reason=\"it's #1\" '' a#b # why\n").unwrap();
        assert_eq!(words, ["update", "Reason=it's #1", "", "a#b"]);
        assert!(split("notify 1 it's").is_err());
    }
}
