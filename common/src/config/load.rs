//! Finding, reading and checking the config file.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, io};

use super::{Config, Http, NodeConfig, SOCKET, spelling};
use crate::cluster::PartitionSettings;
use crate::policy::Scheduling;
use crate::text::nearest;
use crate::value::{Indices, Span};
use crate::{Name, saved};

#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
pub struct ConfigError {
    path: PathBuf,
    line: Option<usize>,
    message: String,
}

pub const USUAL_PATH: &str = "/etc/rota/rota.toml";

/// `$ROTA_CONF`, or the usual place.
pub fn path() -> PathBuf {
    env::var_os("ROTA_CONF")
        .filter(|path| !path.is_empty())
        .map_or(USUAL_PATH.into(), PathBuf::from)
}

/// The one setting that commands need. They do not pay for parsing a large cluster's tables.
pub fn command_socket() -> Result<PathBuf, ConfigError> {
    let path = path();
    let text = match read(&path) {
        Err(error)
            if error.kind() == io::ErrorKind::NotFound && env::var_os("ROTA_CONF").is_none() =>
        {
            String::new()
        }
        text => text.map_err(|error| unreadable(&path, &error))?,
    };
    let head = toml::from_str::<toml::Table>(text.split("\n[").next().unwrap_or_default());
    match head.map(|head| head.into_iter().find(|(key, _)| key.eq_ignore_ascii_case("socket"))) {
        Ok(None) => Ok(SOCKET.into()),
        Ok(Some((_, toml::Value::String(socket)))) => Ok(socket.into()),
        _ => Config::parse(&text, &path).map(|config| config.socket),
    }
}

/// The text as it looks in an editor. Comments may be in any encoding.
pub fn read(path: &Path) -> io::Result<String> {
    let mut text = saved::clean(crate::bounded::file(path, 16)?)?;
    if !text.is_ascii() {
        text = saved::plain_spaces(&text);
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

fn unreadable(path: &Path, error: &io::Error) -> ConfigError {
    ConfigError {
        path: path.into(),
        line: None,
        message: format!("cannot read the config: {error}"),
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read(path).map_err(|error| unreadable(path, &error))?, path)
    }

    /// `path` is only for messages.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let mut config: Self = spelling::from_str(text).map_err(|error| {
            let before =
                |span: Range<usize>| text.bytes().take(span.start).filter(|&b| b == b'\n').count();
            let index = error.span().map(before);
            let hint = index.and_then(|index| text.lines().nth(index)).map(spelling::hint);
            let cause = unknown_key(error.message()).unwrap_or_else(|| error.message().into());
            ConfigError {
                path: path.into(),
                line: index.map(|index| index + 1),
                message: cause + &hint.unwrap_or_default(),
            }
        })?;
        for nodes in config.partitions.iter_mut().filter_map(|partition| partition.nodes.as_mut()) {
            if matches!(&nodes[..], [one] if one.eq_ignore_ascii_case("all")) {
                *nodes = [Name::new("ALL")].into_iter().collect();
            }
        }
        config.check().map_err(|message| ConfigError { path: path.into(), line: None, message })?;
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        check_name("cluster", &self.cluster)?;
        require(self.node_timeout >= Span::from_seconds(1), || {
            "node_timeout must be at least 1s".into()
        })?;
        require(self.hooks.health_check_interval > Span(0), || {
            "health_check_interval must be above 0".into()
        })?;
        require(self.max_array_size <= Indices::HIGHEST + 1, || {
            format!("max_array_size must be at most {}", Indices::HIGHEST + 1)
        })?;
        for hook in
            [&self.hooks.prolog, &self.hooks.epilog, &self.hooks.health_check].into_iter().flatten()
        {
            require(hook.is_absolute(), || {
                format!("hook {} needs an absolute path", hook.display())
            })?;
        }
        require(self.scratch_dir.as_deref().is_none_or(Path::is_absolute), || {
            "scratch_dir needs an absolute path".into()
        })?;
        self.staging.check()?;
        self.http.iter().try_for_each(Http::check)?;
        let Scheduling { max_age, half_life, reservations, depth, .. } = self.scheduling;
        require(max_age.min(half_life) > Span(0) && reservations != Some(0) && depth > 0, || {
            "max_age, half_life, reservations and depth in [scheduling] must be above 0".into()
        })?;
        self.check_elastic()?;
        let (mut nodes, groups) = (HashSet::new(), Vec::from_iter(self.node_groups()));
        for group in &groups {
            group.check().map_err(|fault| format!("node {}: {fault}", group.names))?;
            for name in group.names.iter() {
                check_name("node", name)?;
                require(nodes.insert(name), || {
                    format!("node {name} is in more than one [[node]] or [[pool]]")
                })?;
            }
        }
        let mut partitions = HashSet::new();
        for partition in &self.partitions {
            let name = &partition.name;
            require(partitions.insert(name), || format!("there are two partitions named {name}"))?;
            require(partition.nodes.is_some(), || {
                format!("partition {name} needs `nodes`, a host list or \"ALL\"")
            })?;
            partition.check(|node| nodes.contains(node))?;
        }
        let defaults = self.partitions.iter().filter(|partition| partition.default == Some(true));
        match defaults.map(|partition| &partition.name).collect::<Vec<_>>()[..] {
            [a, b, ..] => Err(format!("partitions {a} and {b} are both the default")),
            _ => Ok(()),
        }
    }
}

impl NodeConfig {
    /// A job's GPUs are listed one by one.
    const MOST_GPUS: u64 = 1024;

    fn check(&self) -> Result<(), String> {
        require(!self.names.is_empty(), || "`names` is empty".into())?;
        let sizes = [self.cpus, self.sockets, self.threads_per_core];
        require(
            !sizes.contains(&Some(0)) && self.memory.is_none_or(|memory| memory.0 > 0),
            || {
                "cpus, sockets, threads_per_core and memory must be above 0; leave one out to have it detected".into()
            },
        )?;
        let (sockets, threads) = (self.sockets.unwrap_or(1), self.threads_per_core.unwrap_or(1));
        if let Some(cpus) =
            self.cpus.filter(|cpus| !cpus.is_multiple_of(sockets.saturating_mul(threads)))
        {
            return Err(format!(
                "{cpus} CPUs do not divide into {sockets} sockets with {threads} threads for each core"
            ));
        }
        let gpus = self.gres.iter().flatten().filter(|gres| gres.is_gpu());
        let gpus = gpus.fold(0, |sum, gres| gres.count.saturating_add(sum));
        require(gpus <= Self::MOST_GPUS, || {
            format!("a node can have at most {} GPUs", Self::MOST_GPUS)
        })?;
        let files = self.gpu_files.len() as u64;
        require(files == 0 || files == gpus, || {
            format!("`gpu_files` needs one file for each GPU in `gres`: it has {files} for {gpus}")
        })?;
        require(self.gpu_files.iter().all(|file| file.is_absolute()), || {
            "`gpu_files` needs absolute paths".into()
        })?;
        self.features.iter().try_for_each(|feature| check_name("feature", feature))
    }
}

impl PartitionSettings {
    pub fn check(&self, is_node: impl Fn(&Name) -> bool) -> Result<(), String> {
        let name = &self.name;
        check_name("partition", name)?;
        if let Some(node) = self
            .nodes
            .iter()
            .flat_map(|nodes| nodes.iter())
            .find(|node| *node != "ALL" && !is_node(node))
        {
            return Err(format!(
                "partition {name} names node {node}, which is in no [[node]] or [[pool]]"
            ));
        }
        if let Some((default, max)) =
            self.default_time.zip(self.max_time).filter(|(default, max)| default > max)
        {
            return Err(format!(
                "partition {name} has a default time of {default}, over its maximum of {max}"
            ));
        }
        match self.min_nodes.zip(self.max_nodes) {
            Some((min, max)) if min > max => {
                Err(format!("partition {name} has min_nodes {min}, over max_nodes {max}"))
            }
            _ => Ok(()),
        }
    }
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

/// Names end up in lists, expressions and file names.
fn check_name(what: &str, name: &str) -> Result<(), String> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+=:".contains(c));
    require(plain && !name.is_empty() && !name.starts_with('.'), || {
        format!("{name:?} cannot name a {what}: use letters, digits and -_.+=:")
    })
}

/// Rewrites serde's "unknown field `x`, expected one of `a`, `b`".
fn unknown_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let key = quoted.next()?;
    Some(match nearest(key, quoted.clone()) {
        Some(known) => format!("unknown key `{key}`; did you mean `{known}`?"),
        None => {
            format!("unknown key `{key}`; the keys here are {}", crate::text::join(quoted, ", "))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Memory;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(text, Path::new("rota.toml")).map_err(|error| error.to_string())
    }

    #[test]
    fn values_are_written_as_people_write_them() {
        let config = parse(
            "kill_wait = '2s'\n[[node]]\nnames = 'n[1-2]'\nmemory = '4G'\ngres = ['gpu:a100:2']",
        )
        .unwrap();
        assert_eq!((config.kill_wait, config.nodes[0].memory), (Span(2000), Some(Memory(4096))));
        assert_eq!(crate::wire::frame::Packed::new(&config).open().unwrap(), config);
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_the_clean_one() {
        let clean = "[[node]]\nnames = 'N1'\ncpus = 2\ngres = ['gpu:A100']\n\
            [[partition]]\nname = 'Big'\nnodes = 'ALL'\nstate = 'down'\ndefault = true\n";
        let saved = b"\xEF\xBB\xBF[[Node]] # gr\xF6\xDFer\r\nnames\xC2\xA0= 'N1'\r\nCPUs =\xA02\r\ngres = ['GPU:A100']\r\n\
            [[partition]]\r\nName = 'Big'\r\nnodes = 'all'\r\nstate = 'DOWN'\r\ndefault = True";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, saved).unwrap();
        assert_eq!(Config::load(file.path()).unwrap(), parse(clean).unwrap());
        assert!(parse("cluster = “a”").unwrap_err().contains("typographic quote"));
    }

    #[test]
    fn an_unknown_key_gets_its_line_and_the_nearest_key() {
        let error = parse("[[node]]\nnames = 'n1'\nmemroy = '4G'").unwrap_err();
        assert_eq!(error, "rota.toml, line 3: unknown key `memroy`; did you mean `memory`?");
    }

    #[test]
    fn contradictions_are_named() {
        let cases = [
            ("[[partition]]\nname = 'p'\nnodes = 'n9'", "names node n9"),
            ("[[node]]\nnames = 'n1,n1'", "n1 is in more than one"),
            ("[[node]]\nnames = 'n1'\ncpus = 3\nsockets = 2", "3 CPUs do not divide"),
            ("[[node]]\nnames = 'n1'\ngres = ['gpu:2']\ngpu_files = ['/a']", "has 1 for 2"),
            ("kill_wait = 5", "line 1: `5` is not a length of time"),
        ];
        for (text, expected) in cases {
            let error = parse(text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn the_controller_may_have_a_port() {
        for (controller, address) in [
            ("head", ("head", 6817)),
            ("head:7", ("head", 7)),
            ("[::1]:7", ("::1", 7)),
            ("::1", ("::1", 6817)),
        ] {
            assert_eq!(
                Config { controller: controller.into(), ..Config::default() }.controller_address(),
                address
            );
        }
    }
}
