//! A run's home: where its files are, so that its steps have to be taken there.

use super::machine::{self, Machine, is_on_disk};
use super::round::Round;
use crate::execution::registry::{Provider, Registry};
use crate::execution::step::Scope;
use crate::sandbox::Locality;
use crate::session::Session;
use crate::store::{KeptRecord, Write};
use crate::types::Home;

/// A change of a run's home, which is committed before a step begins.
pub(in crate::engine) struct Move {
    to: Home,
    /// The machine, if the run's own provider uses its disk.
    sandbox_machine: Option<String>,
    of_thread: Option<Write>,
}

impl Move {
    /// What taking a step here changes about the run's home.
    pub(in crate::engine) fn to_here(
        machine: &Machine,
        scope: &Scope,
        session: &Session,
        providers: &[&Provider],
        may_write_state: bool,
    ) -> Option<Self> {
        if let Some(home) = session.home() {
            let process = home.process.as_ref().map(|_| machine::this_process());
            let to = Home { process, ..home.clone() };
            return (to != *home).then_some(Self { to, sandbox_machine: None, of_thread: None });
        }
        let to = machine.home_for(&machine::localities(providers));
        if to == Home::default() {
            return None;
        }
        machine.mark_disk(providers);
        let is_on_disk = is_on_disk(&machine::own_locality(&scope.registry, session.plan()));
        Some(Self {
            sandbox_machine: to.machine.clone().filter(|_| is_on_disk),
            of_thread: scope.move_thread_to(&to).filter(|_| may_write_state),
            to,
        })
    }

    pub(in crate::engine) fn apply(&self, round: &mut Round<'_>) {
        round.session.set_home(self.to.clone());
        if let Some(machine) = &self.sandbox_machine {
            round.session.set_sandbox_machine(machine);
        }
        round.write(self.of_thread.clone());
    }
}

/// What a run that has no home yet may be bound to.
pub(in crate::engine) struct Ties {
    /// The home of its thread's last run.
    pub(in crate::engine) thread: Option<Home>,
    /// What its namespace keeps. It is needed only if the run [names](Session::starts_from_named) its start.
    pub(in crate::engine) kept: Vec<KeptRecord>,
    pub(in crate::engine) preferred: Option<Home>,
}

impl Ties {
    /// Where the run has to begin, if not anywhere.
    pub(in crate::engine) fn first_home(
        self,
        registry: &Registry,
        session: &Session,
        localities: &[Locality],
    ) -> Option<Home> {
        let needs = session.needs();
        let is_anywhere = machine::own_locality(registry, session.plan()) == Locality::Anywhere;
        let earlier = if session.starts_from_named() {
            let named = self.kept.into_iter().find(|it| needs.contains(&it.item.id()));
            let machine = named.and_then(|it| it.item.provider.machine);
            machine.map(|it| Home { machine: Some(it), ..Home::default() })
        } else {
            self.thread
                .filter(|_| is_in_directory(localities) || !(needs.is_empty() || is_anywhere))
        };
        match (earlier, self.preferred) {
            (Some(earlier), Some(preferred)) if earlier.machine == preferred.machine => {
                Some(Home { directory: preferred.directory, ..earlier })
            }
            (earlier, preferred) => earlier.or(preferred),
        }
    }
}

pub(in crate::engine) fn is_in_directory(localities: &[Locality]) -> bool {
    localities.iter().any(|it| matches!(it, Locality::Directory(_)))
}
