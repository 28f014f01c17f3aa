//! `--read-only`, `--internet` and `--env`: what commands get of the machine that they run on.
//!
//! A run stores what it needs, as [`Grants`]. A process holds what it may give, as an [`Offer`].
//! Commands get what is in both, so no stored run and no request can take more than was offered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use serde::{Deserialize, Serialize};

use super::CliError;
use crate::sandbox::check_variable_name;

#[derive(Debug, Default, clap::Args)]
pub(super) struct AccessFlags {
    /// Lets commands read this directory or file; its `bin` goes on their PATH
    #[arg(long, value_name = "DIR")]
    read_only: Vec<PathBuf>,
    /// Lets commands use the network
    #[arg(long)]
    internet: bool,
    #[command(flatten)]
    env: EnvFlag,
}

#[derive(Default, clap::Args)]
pub(super) struct EnvFlag {
    /// Gives commands this variable, with its value here unless one is given; values are never stored
    // Checked later, since the parser's errors quote what they refuse.
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl fmt::Debug for EnvFlag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnvFlag").finish_non_exhaustive()
    }
}

impl From<EnvFlag> for AccessFlags {
    fn from(env: EnvFlag) -> Self {
        Self { env, ..Self::default() }
    }
}

/// What a run's commands need. It is stored with the run, and so holds no variable's value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Grants {
    /// Canonical paths.
    pub(super) read_only: Vec<String>,
    pub(super) internet: bool,
    env: BTreeMap<String, Source>,
}

/// Where a variable's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Environment,
    /// The environment may hold another value that was never meant for the agent.
    Flag,
}

impl Grants {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether only a shell that starts programs could make use of it.
    pub(super) fn needs_real_shell(&self) -> bool {
        self.internet || !self.read_only.is_empty()
    }

    /// Adds what an earlier run had, but for the paths that are gone.
    pub(super) fn and(mut self, earlier: Self) -> Self {
        for path in earlier.read_only {
            if !self.read_only.contains(&path) && Path::new(&path).exists() {
                self.read_only.push(path);
            }
        }
        let env = earlier.env.into_iter().chain(self.env).collect();
        Self { internet: self.internet || earlier.internet, env, ..self }
    }

    /// The flags that ask for it.
    pub(super) fn flags(&self) -> String {
        let paths = self.read_only.iter().map(|path| format!("--read-only {path}"));
        let variables = self.env.iter().map(|(name, source)| match source {
            Source::Environment => format!("--env {name}"),
            Source::Flag => format!("--env {name}=VALUE"),
        });
        let internet = self.internet.then(|| "--internet".to_owned());
        Vec::from_iter(paths.chain(internet).chain(variables)).join(" ")
    }
}

/// What this process may give to commands. Not `Debug`, since values may be secrets.
#[derive(Clone, Default)]
pub(super) struct Offer {
    pub(super) access: Grants,
    pub(super) values: BTreeMap<String, String>,
}

impl Offer {
    pub(super) fn of(flags: &AccessFlags) -> Result<Self, CliError> {
        let mut offer = Self::default();
        offer.access.internet = flags.internet;
        for path in &flags.read_only {
            offer.access.read_only.push(canonical(path)?);
        }
        for variable in &flags.env.env {
            let (name, value, source) = match variable.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned()), Source::Flag),
                None => (variable.as_str(), None, Source::Environment),
            };
            check_variable_name(name).map_err(|why| CliError::Usage(format!("--env: {why}")))?;
            let value = value.map_or_else(|| value_here(name), Ok)?;
            offer.access.env.insert(name.to_owned(), source);
            offer.values.insert(name.to_owned(), value);
        }
        Ok(offer)
    }

    /// Also offers all that `needed` names. This is for a run that the user has chosen to go on with.
    pub(super) fn widened_to(mut self, needed: &Grants) -> Result<Self, CliError> {
        for (name, source) in &needed.env {
            let value = match source {
                _ if self.values.contains_key(name) => continue,
                Source::Environment => value_here(name)?,
                Source::Flag => {
                    return Err(CliError::Usage(format!(
                        "commands had the variable `{name}`, whose value is never stored; give it \
                         again with --env {name}=VALUE, or take it from here with --env {name}"
                    )));
                }
            };
            self.values.insert(name.clone(), value);
        }
        self.access.read_only.extend(needed.read_only.iter().cloned());
        self.access.internet |= needed.internet;
        Ok(self)
    }

    /// The part of it that `needed` asks for.
    pub(super) fn part_for(&self, needed: &Grants) -> Self {
        let mut access = needed.clone();
        access.read_only.retain(|path| self.access.read_only.contains(path));
        access.internet &= self.access.internet;
        access.env.retain(|name, _| self.values.contains_key(name));
        let mut values = self.values.clone();
        values.retain(|name, _| access.env.contains_key(name));
        Self { access, values }
    }

    /// What `needed` asks for beyond it.
    pub(super) fn lacking(&self, needed: &Grants) -> Grants {
        let mut lacking = needed.clone();
        lacking.read_only.retain(|path| !self.access.read_only.contains(path));
        lacking.internet &= !self.access.internet;
        lacking.env.retain(|name, _| !self.values.contains_key(name));
        lacking
    }
}

/// Links are resolved now, since the agent might later point one elsewhere.
fn canonical(path: &Path) -> Result<String, CliError> {
    let refuse =
        |why: &dyn fmt::Display| CliError::Usage(format!("--read-only {}: {why}", path.display()));
    let found = path.canonicalize().map_err(|why| refuse(&format_args!("{why}; correct the path")));
    found?.into_os_string().into_string().map_err(|_| refuse(&"its path is not UTF-8; rename it"))
}

fn value_here(name: &str) -> Result<String, CliError> {
    env::var(name).map_err(|why| {
        let why = if why == env::VarError::NotPresent { "not set" } else { "not UTF-8" };
        CliError::Usage(format!(
            "commands are to get the variable `{name}`, which is {why} here; export it, or give \
             --env {name}=VALUE"
        ))
    })
}
