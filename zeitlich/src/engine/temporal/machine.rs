//! The machine and the process that a runtime is on, and which files it can reach from there.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::Temporal;
use crate::execution::registry::{Provider, Registry};
use crate::sandbox::Locality;
use crate::session::Plan;
use crate::types::Home;

static PROCESS: LazyLock<String> = LazyLock::new(crate::util::random::random);

/// Machines may share a host name, and containers of one image a machine id.
static DEFAULT_NAME: LazyLock<String> = LazyLock::new(|| {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    match std::fs::read("/etc/machine-id").unwrap_or_default().trim_ascii() {
        [] => host,
        // The id itself is confidential.
        id => {
            let digest = Sha256::new_with_prefix("zeitlich").chain_update(id).finalize();
            format!("{host}-{:08x}", u32::from_be_bytes(std::array::from_fn(|at| digest[at])))
        }
    }
});

impl Temporal {
    pub(super) fn machine_name(&self) -> &str {
        self.machine.as_deref().unwrap_or_else(|| &DEFAULT_NAME)
    }

    /// The home of files that are made here.
    pub(super) fn home_for(&self, localities: &[Locality]) -> Home {
        let directory = localities.iter().find_map(|locality| match locality {
            Locality::Directory(path) => {
                let path = path.canonicalize().ok()?;
                Some((path.to_str()?.to_owned(), inode(&path)?))
            }
            _ => None,
        });
        Home {
            machine: localities.iter().any(is_on_disk).then(|| self.machine_name().to_owned()),
            directory,
            process: localities.contains(&Locality::Process).then(this_process),
        }
    }

    /// Writes this machine's name on the disk of its providers, which may outlive that name.
    pub(super) fn mark_disk(&self, providers: &[&Provider]) {
        for mark in providers.iter().filter_map(|it| mark_of(it, self.machine_name())) {
            let mut directory = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
            // Without the mark, only this name leads to the files.
            _ = directory.recursive(true).create(mark);
        }
    }

    /// Says where the disk of `home` is, unless this runtime has it for these providers.
    pub(super) fn check_disk(&self, home: &Home, providers: &[&Provider]) -> Result<(), String> {
        let (Some(machine), false) = (&home.machine, self.shared_disk) else { return Ok(()) };
        let here = self.machine_name();
        // A container gets another host name with each deploy, and keeps its volume.
        let has_its_disk = || {
            let on_disk =
                Vec::from_iter(providers.iter().filter(|it| is_on_disk(&it.manager.locality())));
            let is_marked =
                |it: &&&Provider| mark_of(it, machine).is_some_and(|mark| mark.exists());
            self.machine.is_none() && !on_disk.is_empty() && on_disk.iter().all(is_marked)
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

    /// Those of [`providers`](Self::providers), apart from `Anywhere`.
    pub(super) fn localities(&self, registry: &Registry, plan: &Plan) -> Vec<Locality> {
        let localities = self.providers(registry, plan).into_iter().map(|it| it.manager.locality());
        localities.filter(|it| *it != Locality::Anywhere).collect()
    }

    /// A run's provider, and those of its subagents on this queue.
    pub(super) fn providers<'a>(&self, registry: &'a Registry, plan: &Plan) -> Vec<&'a Provider> {
        let mut providers = Vec::from_iter(plan.sandbox.iter().map(|it| it.provider.name.as_str()));
        let (mut agents, mut next) = (vec![plan.agent.as_str()], 0);
        while let Some(agent) = agents.get(next).copied() {
            let subagents = registry.agent(agent).map(|it| it.definition.entries());
            for outline in subagents.into_iter().flatten().map(|it| &it.outline) {
                if !agents.contains(&outline.name)
                    && !self.subagent_queues.contains_key(outline.name)
                {
                    agents.push(outline.name);
                    providers.extend(outline.provider().map(|named| named.info.id));
                }
            }
            next += 1;
        }
        providers.into_iter().filter_map(|name| registry.providers.get(name)).collect()
    }
}

/// The empty directory which shows that the machine of this name has used a provider's disk.
fn mark_of(provider: &Provider, machine: &str) -> Option<PathBuf> {
    let name = URL_SAFE_NO_PAD.encode(&Sha256::digest(machine)[..12]);
    Some(provider.manager.directory()?.path.join("machines").join(name))
}

pub(super) fn this_process() -> String {
    PROCESS.clone()
}

pub(super) fn is_on_disk(locality: &Locality) -> bool {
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
