//! What every fake service holds: sandboxes that expire by a clock which only a test moves.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::machine::Machine;
use super::wire::{Answer, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Booting,
    Running,
    Paused,
    /// Without its processes.
    Stopped,
    Gone,
}

pub struct Instance {
    pub machine: Machine,
    pub status: Status,
    /// When it was made, or last resumed.
    pub started: SystemTime,
    pub expires: u64,
    pub at_expiry: Status,
    /// The request that made it, as later ones have changed it.
    pub spec: Value,
    /// Whether the service's agent in it has stopped answering.
    pub is_hung: bool,
}

impl Instance {
    pub fn enter(&mut self, status: Status) {
        match (std::mem::replace(&mut self.status, status), status) {
            (Status::Paused, Status::Running) => self.machine.signal(Signal::CONT),
            (_, Status::Paused) => self.machine.signal(Signal::STOP),
            (Status::Running | Status::Paused, Status::Stopped | Status::Gone) => {
                self.machine.signal(Signal::KILL);
            }
            _ => {}
        }
    }
}

pub struct State {
    /// In seconds.
    pub now: u64,
    pub instances: BTreeMap<String, Instance>,
    pub snapshots: BTreeMap<String, Machine>,
    /// By idempotency key: the request, and the id of what it made.
    pub made: BTreeMap<String, (Value, String)>,
    /// Up to when the search has what was made, if it lags.
    pub indexed_until: Option<SystemTime>,
    pub last_grant: Value,
    pub directory: TempDir,
    counter: u32,
}

impl State {
    pub fn new() -> Self {
        let (instances, snapshots, made) = Default::default();
        Self {
            now: 0,
            instances,
            snapshots,
            made,
            indexed_until: None,
            last_grant: Value::Null,
            directory: tempfile::tempdir().unwrap(),
            counter: 0,
        }
    }

    pub fn machine(&mut self, image: Option<&Machine>) -> Machine {
        self.counter += 1;
        Machine::boot(self.directory.path().join(self.counter.to_string()), image)
    }

    pub fn add(
        &mut self,
        id: &str,
        image: Option<&Machine>,
        life: u64,
        at_expiry: Status,
        spec: Value,
    ) {
        let (machine, expires) = (self.machine(image), self.now + life);
        let instance = Instance {
            machine,
            status: Status::Running,
            started: self.time_of_day(),
            expires,
            at_expiry,
            spec,
            is_hung: false,
        };
        self.instances.insert(id.to_owned(), instance);
    }

    pub fn get(&mut self, id: &str) -> Answer<&mut Instance> {
        match self.instances.get_mut(id).filter(|it| it.status != Status::Gone) {
            Some(instance) => Ok(instance),
            None => refuse(404, "", format!("sandbox {id} was not found")),
        }
    }

    /// The id of what `make` makes, or of what it made before under this key.
    pub fn once(
        &mut self,
        key: &str,
        request: &Value,
        mismatch: (u16, &'static str),
        make: impl FnOnce(&mut Self, String) -> Answer<String>,
    ) -> Answer<String> {
        match self.made.get(key).filter(|_| !key.is_empty()) {
            Some((earlier, id)) if earlier == request => Ok(id.clone()),
            Some(_) => refuse(mismatch.0, mismatch.1, "the key was used for another request"),
            None => {
                let id = make(self, format!("i{:x}", fastrand::u64(..)))?;
                self.made.insert(key.to_owned(), (request.clone(), id.clone()));
                Ok(id)
            }
        }
    }

    pub fn time_of_day(&self) -> SystemTime {
        SystemTime::now() + Duration::from_secs(self.now)
    }

    pub fn advance(&mut self, seconds: u64) {
        self.now += seconds;
        for instance in self.instances.values_mut() {
            if instance.status == Status::Running && instance.expires <= self.now {
                instance.enter(instance.at_expiry);
            }
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.instances.values_mut().for_each(|instance| instance.enter(Status::Gone));
    }
}
