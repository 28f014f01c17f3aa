//! What an isolated command can see and change.
//!
//! It is worked out anew for each command, as a [`View`], which [`bubblewrap`] or [`macos`] then
//! enforces. Nothing that a command can write decides what else it is shown.

mod bubblewrap;
mod cargo;
mod descriptors;
mod macos;
mod mount_points;
mod network;
mod repository;
mod surroundings;
mod survey;
mod system;
mod toolchains;
mod view;

use std::env;
use std::path::{Path, PathBuf};

pub(super) use network::Network;
pub(super) use repository::Cleanup;
pub(crate) use repository::forget_repositories;
use survey::Survey;
use view::{Shown, View};

use super::launch::Launch;
use super::{Environment, Location};
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::programs::ResolvedPath;
use crate::sandbox::providers::machine::{misconfigured, programs};

/// `HOME`, for a user who has none.
const SPARE_HOME: &str = "/home/user";

/// One sandbox's isolation.
#[derive(Clone)]
pub(super) struct Isolation {
    /// None only to try whether the shell starts.
    pub(super) location: Option<Location>,
    /// Absolute.
    pub(super) read_only: Vec<PathBuf>,
    pub(super) internet: bool,
}

impl Isolation {
    /// Says how to start one command. It blocks.
    pub(super) fn prepare(
        &self,
        network: Option<Network>,
    ) -> Result<(Launch, Option<Cleanup>), SandboxError> {
        let mut view = View::new(self.location.as_ref());
        system::lend(&mut view);
        let cleanup = match &self.location {
            Some(location) => Some(self.fill_view(&mut view, location)?),
            None => None,
        };
        let launch = if cfg!(target_os = "linux") {
            bubblewrap::launch(view, self.internet, network)?
        } else {
            macos::launch(view, self.internet)?
        };
        Ok((launch, cleanup))
    }

    fn fill_view(&self, view: &mut View<'_>, location: &Location) -> Result<Cleanup, SandboxError> {
        location.scratch.create()?;
        let home =
            programs::home().filter(|home| location.is_lent || !home.starts_with(&location.point));
        let home = home.unwrap_or_else(|| SPARE_HOME.into());
        view.set("HOME", &home);
        view.keep(&home, location.scratch.home());
        view.keep(Path::new("/tmp"), location.scratch.tmp());
        view.keep(Path::new("/dev/shm"), location.scratch.shm());
        view.show(&location.point, Shown::Writable(location.directory.clone()));
        if let Some(origin) = location.origin.as_ref().filter(|origin| !home.starts_with(origin)) {
            view.alias_workspace(origin);
        }

        system::lend_settings(view, self.internet);
        toolchains::lend(view, &self.read_only, self.internet);
        let checkout = repository::lend(view, location)?;
        for path in &self.read_only {
            view.lend_named(path);
        }
        let survey = Survey::of(&checkout.trees);
        self.hide(view, location, &survey);
        Ok(checkout.protect(view, location, survey.repositories))
    }

    fn hide(&self, view: &mut View<'_>, location: &Location, survey: &Survey) {
        let private = location
            .private
            .canonicalize()
            .into_iter()
            .chain(location.scratch.join("").canonicalize());
        for path in private.chain(crate::util::reserved::paths()) {
            view.pin_parents(&path);
            view.hide(&path);
        }
        if !self.internet {
            let named = self
                .read_only
                .iter()
                .filter_map(|it| ResolvedPath::outside(it, Some(&location.directory)));
            let lent = Survey::of(&Vec::from_iter(named.map(|resolved| resolved.end)));
            let sockets = survey.sockets.iter().chain(&lent.sockets).cloned();
            for socket in sockets.chain(survey::hosts_sockets()) {
                if view.shows(&socket) && survey::is_served(&socket) {
                    view.hide(&socket);
                }
            }
        }
    }
}

/// The variables of this process that have these names.
pub(super) fn inherited(names: &[&str]) -> Environment {
    names.iter().filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?))).collect()
}

pub(super) fn existing(path: &Path) -> Result<PathBuf, SandboxError> {
    path.metadata().and_then(|_| std::path::absolute(path)).map_err(|error| {
        let path = path.display();
        misconfigured(format_args!("cannot lend `{path}` to commands: {error}; correct the path"))
    })
}
