//! A directory, a model's address and an engine, shared by the processes of one test.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpSocket;
use zeitlich_tests::{Dialect, Service, on_temporal, postgres_under_test, server};

use super::process::{Ended, Launch, ask, eventually};

pub const CODER: &str = env!("CARGO_BIN_EXE_coder");
pub const AGENTS: &str = env!("CARGO_BIN_EXE_agents");
pub const KEY: &str = "dummy-key-7f3a9c51e2";

/// Gives the content of all keys that match a pattern.
const DUMP: &str = "
    local read = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'},
        list = {'LRANGE', 0, -1}, zset = {'ZRANGE', 0, -1}, stream = {'XRANGE', '-', '+'}}
    local all = {}
    for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
        local command = read[redis.call('TYPE', key).ok]
        table.insert(all, redis.call(command[1], key, unpack(command, 2)))
    end
    return all";

pub struct Scene {
    directory: TempDir,
    program: &'static str,
    model: Model,
    /// What `--db` is set to, if anything.
    pub database: Option<&'static str>,
    /// Its namespace, and on Temporal its task queue.
    pub name: String,
    /// What tells its processes of the servers. It is empty on the embedded engine.
    pub servers: BTreeMap<&'static str, String>,
}

enum Model {
    Scripted(Service),
    /// A port that is taken, and on which nothing listens.
    Unreachable(TcpSocket),
}

/// The value of `--model`.
pub fn model(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Anthropic => "anthropic:scripted",
        Dialect::OpenAi => "openai:scripted",
    }
}

impl Scene {
    pub fn new(program: &'static str) -> Self {
        Self::with(program, Model::Scripted(Service::start()))
    }

    pub fn offline(program: &'static str) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self::with(program, Model::Unreachable(socket))
    }

    fn with(program: &'static str, model: Model) -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("project")).unwrap();
        let (name, servers) = (format!("s{:016x}", fastrand::u64(..)), BTreeMap::new());
        let scene = Self { directory, program, model, database: Some("runs.db"), name, servers };
        let scene = if on_temporal() { scene.temporal() } else { scene };
        match postgres_under_test() {
            Some(url) => scene.postgres(&url),
            None => scene,
        }
    }

    /// On the embedded engine and SQLite, whichever are under test.
    pub fn embedded(self) -> Self {
        Self { servers: BTreeMap::new(), database: Some("runs.db"), ..self }
    }

    /// With this store, in a schema of its own.
    pub fn postgres(mut self, url: &str) -> Self {
        let files = self.path("runs.db-files").display().to_string();
        self.servers.remove("ZEITLICH_REDIS");
        self.servers.extend([
            ("ZEITLICH_DB", url.to_owned()),
            ("ZEITLICH_SCHEMA", self.name.clone()),
            ("ZEITLICH_FILES", files),
        ]);
        Self { database: None, ..self }
    }

    /// On Temporal, whichever engine is under test.
    pub fn temporal(self) -> Self {
        let servers = [
            ("ZEITLICH_TEMPORAL", server("TEMPORAL")),
            ("ZEITLICH_REDIS", server("REDIS")),
            ("ZEITLICH_TASK_QUEUE", self.name.clone()),
        ];
        Self { servers: servers.into(), ..self }
    }

    pub fn service(&self) -> &Service {
        let Model::Scripted(service) = &self.model else { panic!("the scene is offline") };
        service
    }

    pub fn url(&self) -> String {
        match &self.model {
            Model::Scripted(service) => service.url.clone(),
            Model::Unreachable(socket) => format!("http://{}", socket.local_addr().unwrap()),
        }
    }

    pub fn requests(&self) -> u64 {
        self.service().stats()["requests"].as_u64().unwrap()
    }

    /// Every child starts here. `wrapper` is a command that is given the program and its flags.
    pub fn wrapped(&self, wrapper: &[&str]) -> Launch {
        let mut words = wrapper.iter().chain([&self.program]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(self.database.iter().flat_map(|file| ["--db", file]));
        command.current_dir(self.directory.path()).env_clear();
        let home = self.path("home").display().to_string();
        command.envs(&self.servers);
        Launch::new(command)
            .env("ZEITLICH_NAMESPACE", &self.name)
            .env("PATH", &format!("{}:{home}/bin", std::env::var("PATH").unwrap()))
            .env("HOME", &home)
            .env("ANTHROPIC_API_KEY", KEY)
            .env("OPENAI_API_KEY", KEY)
            .served_by(&self.url())
    }

    pub fn command(&self, args: &[&str]) -> Launch {
        self.wrapped(&[]).args(args)
    }

    /// `run`, with this id and the Anthropic dialect.
    pub fn run(&self, id: &str, prompt: &str) -> Launch {
        self.command(&["run", prompt, "--id", id, "--model", model(Dialect::Anthropic)])
    }

    #[track_caller]
    pub fn done(&self, args: &[&str]) -> Ended {
        self.command(args).exits(0)
    }

    #[track_caller]
    pub fn show(&self, run: &str) -> Value {
        self.done(&["show", run, "--json"]).json()
    }

    /// A database that is named exists only once something was to be stored.
    pub fn has_store(&self) -> bool {
        !self.servers.is_empty() || self.database.is_none_or(|it| self.path(it).exists())
    }

    #[track_caller]
    pub fn assert_no_run_is_stored(&self) {
        if self.has_store() {
            assert_eq!(self.done(&["runs", "--json"]).json(), Value::Array(Vec::new()));
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, content: &str) {
        eventually(|| self.read(name) == content);
    }

    /// Everything below a directory that is neither a directory nor a link, sorted.
    pub fn files(&self, directory: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(directory)).into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| !path.is_symlink());
        let below = |path: PathBuf| if path.is_dir() { self.files(path) } else { vec![path] };
        let mut files: Vec<_> = paths.flat_map(below).collect();
        files.sort();
        files
    }

    /// The text of all its files; on Temporal also of its keys in Redis and of one run's history.
    pub fn stored(&self, run: &str) -> String {
        let bytes = self.files("").into_iter().flat_map(|file| fs::read(file).unwrap());
        let mut stored = String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned();
        if let Some(redis) = self.servers.get("ZEITLICH_REDIS") {
            let keys = format!("{{zeitlich:{}}}:*", self.name);
            stored += &ask("redis-cli", &["-u", redis, "EVAL", DUMP, "0", &keys]);
            stored += &self.workflow("show", run, &["--detailed"]);
        }
        stored
    }

    /// Runs `temporal workflow COMMAND` on a run.
    #[track_caller]
    pub fn workflow(&self, command: &str, run: &str, args: &[&str]) -> String {
        let (address, id) = (server("TEMPORAL"), format!("{}::{run}", self.name));
        let place = ["workflow", command, "--address", &address, "--workflow-id", &id];
        ask("temporal", &[&place[..], args].concat())
    }

    /// How many processes name this scene in `PATH` or `HOME`, or work in its `project`, as its
    /// children and their shells and commands do.
    pub fn processes(&self) -> usize {
        let home = self.path("home").display().to_string();
        let is_ours = |process: &PathBuf| {
            let variables = fs::read(process.join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&variables).contains(&home)
                || process.join("cwd").read_link().is_ok_and(|it| it == self.path("project"))
        };
        fs::read_dir("/proc").unwrap().flatten().map(|it| it.path()).filter(is_ours).count()
    }
}

/// The messages of a run that `show --json` printed.
pub fn messages(shown: &Value) -> &[Value] {
    shown["messages"].as_array().unwrap()
}

/// Its tool results, with `!` before each error.
pub fn results(shown: &Value) -> Vec<String> {
    let text = |it: &Value| {
        format!("{}{}", if it["is_error"] == true { "!" } else { "" }, it["text"].as_str().unwrap())
    };
    messages(shown).iter().filter(|it| it["role"] == "tool").map(text).collect()
}
