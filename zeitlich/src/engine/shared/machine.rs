//! The machine and the process that a runtime is on, and which files it can reach from there.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::execution::registry::{Provider, Registry};
use crate::sandbox::Locality;
use crate::session::{Plan, ProviderRef};
use crate::types::Home;

const DECLARE_SHARED: &str =
    "declare the disk shared if it is (`--shared-disk`, or `shared_disk` in the engine's settings)";

static PROCESS: LazyLock<String> = LazyLock::new(crate::util::random::random);

/// Machines may share a host name, and containers of one image a machine id.
static DEFAULT_NAME: LazyLock<String> = LazyLock::new(|| {
    #[cfg(any(feature = "postgres", feature = "temporal"))]
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    // A SQLite file has one machine.
    #[cfg(not(any(feature = "postgres", feature = "temporal")))]
    let host = String::new();
    match std::fs::read("/etc/machine-id").unwrap_or_default().trim_ascii() {
        [] => host,
        // The id itself is confidential.
        id => {
            let digest = Sha256::new_with_prefix("zeitlich").chain_update(id).finalize();
            format!("{host}-{:08x}", u32::from_be_bytes(std::array::from_fn(|at| digest[at])))
        }
    }
});

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    /// None for the default, which takes I/O to find.
    pub(crate) name: Option<String>,
    pub(crate) shared_disk: bool,
    /// How long a run waits for the machine that has its files.
    pub(crate) wait: Duration,
    /// Whether the runs that start here get their files here.
    pub(crate) starts_here: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self { name: None, shared_disk: false, wait: Duration::from_secs(300), starts_here: false }
    }
}

impl Machine {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_else(|| &DEFAULT_NAME)
    }

    /// The home of files that are made here.
    pub(in crate::engine) fn home_for(&self, localities: &[Locality]) -> Home {
        let directory = localities.iter().find_map(|locality| match locality {
            Locality::Directory(path) => {
                let path = path.canonicalize().ok()?;
                Some((path.to_str()?.to_owned(), inode(&path)?))
            }
            _ => None,
        });
        Home {
            machine: localities.iter().any(is_on_disk).then(|| self.name().to_owned()),
            directory,
            process: localities.contains(&Locality::Process).then(this_process),
        }
    }

    /// Writes this machine's name on the disk of its providers, which may outlive that name.
    pub(in crate::engine) fn mark_disk(&self, providers: &[&Provider]) {
        for mark in providers.iter().filter_map(|it| mark_of(it, self.name())) {
            let mut directory = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
            // Without the mark, only this name leads to the files.
            _ = directory.recursive(true).create(mark);
        }
    }

    /// Says where the disk of `home` is, unless this runtime has it for these providers.
    fn find_disk(&self, home: &Home, providers: &[&Provider]) -> Result<(), String> {
        let (Some(machine), false) = (&home.machine, self.shared_disk) else { return Ok(()) };
        let here = self.name();
        // A container gets another host name with each deploy, and keeps its volume.
        let has_its_disk = || {
            let on_disk =
                Vec::from_iter(providers.iter().filter(|it| is_on_disk(&it.manager.locality())));
            let is_marked =
                |it: &&&Provider| mark_of(it, machine).is_some_and(|mark| mark.exists());
            self.name.is_none() && !on_disk.is_empty() && on_disk.iter().all(is_marked)
        };
        match &home.directory {
            _ if machine != here && !has_its_disk() => {
                Err(format!("on the machine `{machine}`, and this is `{here}`"))
            }
            Some((path, was)) if inode(path.as_ref()).is_some_and(|is| is != *was) => {
                Err(format!("in another directory than the one that is at `{path}` here"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a run whose files this runtime does not have.
    pub(in crate::engine) fn check_disk(
        &self,
        home: &Home,
        providers: &[&Provider],
    ) -> Result<(), Error> {
        self.find_disk(home, providers).map_err(|place| {
            Error::Setup(format!(
                "the run's files are {place}; start a worker where they are, or {DECLARE_SHARED}"
            ))
        })
    }

    /// Refuses what a provider has made on another machine, where this one would find it gone.
    pub(in crate::engine) fn check_reach(
        &self,
        provider: &ProviderRef,
        here: Option<&Provider>,
    ) -> Result<(), Error> {
        let home = Home { machine: provider.machine.clone(), ..Home::default() };
        self.find_disk(&home, here.as_slice()).map_err(|place| {
            Error::Setup(format!(
                "its files are {place}; do this where they are, or {DECLARE_SHARED}"
            ))
        })
    }

    /// The home that a new run with these providers asks for, if any.
    pub(in crate::engine) fn preference(&self, providers: &[&Provider]) -> Option<Home> {
        let home = Home { process: None, ..self.home_for(&localities(providers)) };
        Some(home).filter(|home| self.starts_here && home.machine.is_some())
    }
}

/// Where providers keep their files, without those that every machine reaches.
pub(in crate::engine) fn localities(providers: &[&Provider]) -> Vec<Locality> {
    let localities = providers.iter().map(|it| it.manager.locality());
    localities.filter(|it| *it != Locality::Anywhere).collect()
}

/// Where the sandbox of the run itself is.
pub(in crate::engine) fn own_locality(registry: &Registry, plan: &Plan) -> Locality {
    let own = plan.sandbox.as_ref().and_then(|plan| registry.providers.get(&*plan.provider.name));
    own.map_or(Locality::Anywhere, |own| own.manager.locality())
}

/// A run's provider, and those of the subagents that work where it does.
pub(in crate::engine) fn providers<'a>(
    registry: &'a Registry,
    plan: &Plan,
    works_apart: impl Fn(&str) -> bool,
) -> Vec<&'a Provider> {
    let mut providers = Vec::from_iter(plan.sandbox.iter().map(|it| it.provider.name.as_str()));
    let (mut agents, mut next) = (vec![plan.agent.as_str()], 0);
    while let Some(agent) = agents.get(next).copied() {
        let subagents = registry.agent(agent).map(|it| it.definition.entries());
        for outline in subagents.into_iter().flatten().map(|it| &it.outline) {
            if !agents.contains(&outline.name) && !works_apart(outline.name) {
                agents.push(outline.name);
                providers.extend(outline.provider().map(|named| named.info.id));
            }
        }
        next += 1;
    }
    providers.into_iter().filter_map(|name| registry.providers.get(name)).collect()
}

/// The empty directory which shows that the machine of this name has used a provider's disk.
fn mark_of(provider: &Provider, machine: &str) -> Option<PathBuf> {
    let name = URL_SAFE_NO_PAD.encode(&Sha256::digest(machine)[..12]);
    Some(provider.manager.directory()?.path.join("machines").join(name))
}

pub(in crate::engine) fn this_process() -> String {
    PROCESS.clone()
}

pub(crate) fn is_on_disk(locality: &Locality) -> bool {
    matches!(locality, Locality::Machine | Locality::Directory(_))
}

#[cfg(unix)]
fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|it| std::os::unix::fs::MetadataExt::ino(&it))
}

#[cfg(not(unix))]
fn inode(_: &Path) -> Option<u64> {
    None
}
