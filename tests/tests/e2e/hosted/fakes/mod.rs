//! Stateful stand-ins for the services, on loopback. They store files and run commands.
//!
//! Each has the routes that its provider uses. `providers::vendor_sdks` shows that the vendors' own
//! clients work with them.

mod aws;
mod bedrock;
mod daytona;
mod e2b;
mod machine;
mod state;
mod wire;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::stream;
pub use machine::HOME;
use serde_json::Value;
use state::State;
pub use state::Status;
use tokio::runtime::Runtime;
use wire::{Call, Refusal};

pub const KEY: &str = "e2b_0123456789abcdef0123456789abcdef01234567";
/// Another key of the same team.
pub const ROTATED_KEY: &str = "e2b_1123456789abcdef0123456789abcdef01234567";
/// A valid key, under which nothing is found.
pub const OTHER_TEAMS_KEY: &str = "e2b_2123456789abcdef0123456789abcdef01234567";
pub const OTHER_REGION: &str = "us-east-1";
pub const ACCESS_KEY_ID: &str = "AKIDEXAMPLE";
pub const REGION: &str = "eu-west-1";
pub const ARN: &str = "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/coder-abcdefghij";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    E2b,
    Daytona,
    Bedrock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The request is refused with this status and code, and a message that repeats the key.
    Refuse(u16, &'static str),
    /// Bedrock answers 200, with this exception in the stream.
    InStream(&'static str),
    /// The request has its effect, and the answer breaks off.
    Lose,
    /// The request has its effect, and is never answered.
    Hang,
    /// Nothing goes wrong. This lets requests pass before a later fault hits.
    Spare,
}

struct Shared {
    service: Service,
    url: String,
    state: Mutex<State>,
    logs: daytona::Logs,
    /// Each as `METHOD /path$`.
    requests: Mutex<Vec<String>>,
    /// Each with a part of the requests that it hits, and how many more it does.
    faults: Mutex<Vec<(String, usize, Fault)>>,
    malformed: Mutex<Vec<String>>,
}

/// A fake service, with a thread of its own. A request that breaks its format fails the test.
pub struct Cloud {
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

impl Cloud {
    pub fn start(service: Service) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (logs, requests, faults, malformed) = Default::default();
        let state = Mutex::new(State::new());
        let shared = Arc::new(Shared { service, url, state, logs, requests, faults, malformed });
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        let runtime = threads.worker_threads(1).enable_all().build().unwrap();
        let served = Arc::clone(&shared);
        let router = Router::new().fallback(move |request| Arc::clone(&served).serve(request));
        runtime.spawn(async {
            use axum::serve::ListenerExt;
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener.tap_io(|it| it.set_nodelay(true).unwrap()), router).await
        });
        Self { shared, runtime: Some(runtime) }
    }

    pub fn url(&self) -> &str {
        &self.shared.url
    }

    /// What points a process at this fake, whichever service it is.
    pub fn variables(&self) -> Vec<(&'static str, &str)> {
        let urls = ["E2B_API_URL", "E2B_SANDBOX_URL", "DAYTONA_V2_API_URL", "AWS_ENDPOINT_URL"];
        let keys = ["E2B_API_KEY", "DAYTONA_API_KEY", "AWS_SECRET_ACCESS_KEY"];
        let aws = [
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY_ID),
            ("AWS_REGION", REGION),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        [&urls.map(|name| (name, self.url()))[..], &keys.map(|name| (name, KEY)), &aws].concat()
    }

    /// Has the next `times` requests whose `METHOD /path$` holds `part` go wrong.
    pub fn inject(&self, part: &str, times: usize, fault: Fault) {
        self.shared.faults.lock().unwrap().push((part.to_owned(), times, fault));
    }

    pub fn mend(&self) {
        self.shared.faults.lock().unwrap().clear();
    }

    /// How many requests have held `part`.
    pub fn count(&self, part: &str) -> usize {
        self.shared.requests.lock().unwrap().iter().filter(|it| it.contains(part)).count()
    }

    pub fn advance(&self, seconds: u64) {
        self.shared.state().advance(seconds);
    }

    /// Of all sandboxes that were ever made, in no order.
    pub fn statuses(&self) -> Vec<Status> {
        self.shared.state().instances.values().map(|it| it.status).collect()
    }

    /// The seconds until the first running sandbox expires.
    pub fn time_left(&self) -> u64 {
        let state = self.shared.state();
        let running = state.instances.values().filter(|it| it.status == Status::Running);
        running.map(|it| it.expires - state.now).min().expect("no sandbox runs")
    }

    pub fn snapshots(&self) -> usize {
        self.shared.state().snapshots.len()
    }

    pub fn processes(&self) -> usize {
        self.shared.state().instances.values().map(|it| it.machine.processes().len()).sum()
    }

    /// The request that made a sandbox.
    pub fn spec(&self, id: &zeitlich::SandboxId) -> Value {
        self.shared.state().instances[id.as_str().rsplit('/').next().unwrap()].spec.clone()
    }

    /// The text at `path` in each sandbox that has or had it. `SESSION` stands for a sandbox's id.
    pub fn files(&self, path: &str) -> Vec<String> {
        let state = self.shared.state();
        let paths =
            state.instances.iter().map(|(id, it)| it.machine.path(&path.replace("SESSION", id)));
        paths.filter_map(|path| std::fs::read_to_string(path).ok()).collect()
    }

    /// Each file of each sandbox and snapshot, with its text.
    pub fn all_files(&self) -> Vec<(PathBuf, String)> {
        let state = self.shared.state();
        let machines =
            state.instances.values().map(|it| &it.machine).chain(state.snapshots.values());
        machines.flat_map(machine::Machine::files).collect()
    }

    /// All that were run, as a service logs them.
    pub fn command_lines(&self) -> String {
        std::fs::read_to_string(self.shared.state().directory.path().join(machine::LOG)).unwrap()
    }

    /// What Daytona's newest token was asked to allow.
    pub fn last_grant(&self) -> Value {
        self.shared.state().last_grant.clone()
    }

    /// Has Daytona's search lack all that is made from now on.
    pub fn hold_search_back(&self) {
        let mut state = self.shared.state();
        state.indexed_until = Some(state.time_of_day());
    }

    /// Gives all sessions of the runtime one file system, as EFS does.
    #[cfg(feature = "bedrock")]
    pub fn share_mount(&self) {
        std::fs::create_dir(self.shared.state().directory.path().join(machine::SHARED)).unwrap();
    }

    /// `files` are in its storage.
    #[cfg(feature = "bedrock")]
    pub fn add_stopped_session(&self, id: &str, files: &[(&str, &str)]) {
        let mut state = self.shared.state();
        state.add(id, None, 0, Status::Stopped, Value::Null);
        let session = state.instances.get_mut(id).unwrap();
        session.enter(Status::Stopped);
        for (path, text) in files {
            session.machine.write(&format!("{}/{path}", machine::MOUNT), text.as_bytes());
        }
    }

    /// As a service does in time.
    pub fn forget_idempotency_keys(&self) {
        self.shared.state().made.clear();
    }

    /// Has E2B take the agent in every sandbox for hung.
    pub fn hang_all(&self) {
        self.shared.state().instances.values_mut().for_each(|it| it.is_hung = true);
    }

    /// Takes every sandbox away, with its storage.
    pub fn lose_all(&self) {
        self.shared.state().instances.values_mut().for_each(|it| it.enter(Status::Gone));
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        self.lose_all();
        self.runtime.take().unwrap().shutdown_background();
        let malformed = self.shared.malformed.lock().unwrap();
        assert!(malformed.is_empty() || std::thread::panicking(), "{malformed:?}");
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    async fn serve(self: Arc<Self>, request: Request) -> Response {
        let Some(call) = Call::read(request).await else { return Response::default() };
        let line = format!("{} {}$", call.head.method, call.head.uri.path());
        let fault = {
            let mut faults = self.faults.lock().unwrap();
            let hit = faults.iter_mut().find(|(part, times, _)| *times > 0 && line.contains(part));
            hit.map(|(_, times, fault)| (*times -= 1, *fault).1)
        };
        let answer = match (fault, self.service) {
            (Some(Fault::Refuse(status, code)), Service::Bedrock) => {
                wire::refuse(status, code, "no")
            }
            (Some(Fault::Refuse(status, code)), _) => {
                let sent =
                    ["x-api-key", "x-access-token", "authorization"].map(|it| call.header(it));
                wire::refuse(status, code, format!("no, {}", sent.concat()))
            }
            (Some(Fault::InStream(name)), _) => Ok(aws::exception(name)),
            (_, Service::E2b) => e2b::answer(&mut self.state(), &call),
            (_, Service::Daytona) => daytona::answer(&self, &call).await,
            (_, Service::Bedrock) => bedrock::answer(&mut self.state(), &call),
        };
        self.requests.lock().unwrap().push(line.clone());
        match fault {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Lose) => {
                let cut = stream::iter([Ok(vec![b'{']), Err(std::io::Error::other("cut"))]);
                Response::new(Body::from_stream(cut))
            }
            _ => answer.unwrap_or_else(|refusal| self.word(refusal, &line)),
        }
    }

    fn word(&self, refusal: Refusal, line: &str) -> Response {
        if refusal.message.starts_with("invalid request") {
            self.malformed.lock().unwrap().push(format!("{line}: {}", refusal.message));
        }
        let mut response = match self.service {
            Service::E2b => e2b::word(&refusal),
            Service::Daytona => daytona::word(&refusal),
            Service::Bedrock => aws::word(&refusal),
        };
        if refusal.status == 429 {
            // The codes stand for waits that no client would sit through.
            let wait = match refusal.code {
                "slow" => "3600",
                "dated" => "Fri, 01 Jan 2100 00:00:00 GMT",
                _ => "0",
            };
            response.headers_mut().insert("retry-after", wait.parse().unwrap());
        }
        response
    }
}
