//! Version 2 of Daytona's API, and the toolbox behind its proxy.

use std::sync::Mutex;
use std::time::Duration;

use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::machine::{HOME, Happening, Machine};
use super::state::{Instance, State, Status};
use super::wire::{self, Answer, Call, Refusal, done, only, refuse, require, respond};
use super::{KEY, OTHER_TEAMS_KEY, ROTATED_KEY, Shared};

const TIME: &str = "2026-01-01T00:00:00Z";
const TOKEN_SECONDS: u64 = 3600;
const FRAMES_A_PAGE: usize = 3;
/// Shorter than a client asks for, so that a command of a second needs several requests.
const LONGEST_HOLD: Duration = Duration::from_millis(300);
const POLICY: [&str; 4] =
    ["timeout_seconds", "on_timeout", "idle_expiry_seconds", "on_idle_timeout"];
const CREATION: [&str; 11] = [
    "image",
    "name",
    "env",
    "labels",
    "cpu",
    "memory_mib",
    "disk_mib",
    "persistent",
    "lifecycle_policy",
    "network_policy",
    "wait_seconds",
];

/// By the number of the process.
pub type Logs = Mutex<Vec<watch::Receiver<Log>>>;

#[derive(Default)]
pub struct Log {
    frames: Vec<(&'static str, String)>,
    exit_code: Option<i32>,
}

pub fn word(Refusal { status, code, message }: &Refusal) -> Response {
    let usual = match status {
        400 => "BAD_REQUEST",
        401 => "UNAUTHORIZED",
        404 => "NOT_FOUND",
        409 => "CONFLICT",
        _ => "SERVICE_UNAVAILABLE",
    };
    let code = if code.is_empty() { usual } else { code };
    let body = json!({"code": code, "message": message, "source": "DAYTONA_API"});
    respond(*status, "application/json", body.to_string())
}

pub(super) async fn answer(shared: &Shared, call: &Call) -> Answer {
    match &call.route().1[..] {
        ["toolbox", id, rest @ ..] => toolbox(shared, call, id, rest).await,
        _ => match call.header("authorization").strip_prefix("Bearer ") {
            Some(KEY | ROTATED_KEY) => control(&mut shared.state(), &shared.url, call),
            Some(OTHER_TEAMS_KEY) => control(&mut State::new(), &shared.url, call),
            _ => refuse(401, "", "bad key"),
        },
    }
}

fn control(state: &mut State, url: &str, call: &Call) -> Answer {
    let (now, (method, path)) = (state.now, call.route());
    let show = |id: &str, sandbox: &Instance| info(url, id, sandbox);
    match (method, &path[..]) {
        ("POST", ["sandboxes"]) => {
            let (body, key) = (call.json(&CREATION)?, call.header("idempotency-key"));
            let id = state.once(key, &body, (409, "IDEMPOTENCY_KEY_REUSED"), |state, id| {
                state.add(&id, None, life(&body), check_creation(&body)?, body.clone());
                state.get(&id)?.status = Status::Booting;
                Ok(id)
            })?;
            wire::json(201, show(&id, &state.instances[&id]))
        }
        ("GET", ["sandboxes", "search"]) => {
            let labels: Value = serde_json::from_str(call.query("labels")).unwrap_or_default();
            let labels = || labels.as_object().into_iter().flatten();
            let found = state
                .instances
                .iter()
                .filter(|(_, it)| state.indexed_until.is_none_or(|until| it.started <= until))
                .filter(|(_, it)| labels().all(|(name, value)| it.spec["labels"][name] == *value));
            let found = Vec::from_iter(found.map(|(id, it)| show(id, it)));
            let page = json!({"sandboxes": found, "total": found.len(), "total_relation": "eq", "next_cursor": null});
            wire::json(200, page)
        }
        // Only the vendor's SDK waits in this way.
        ("GET", ["sandboxes", "batch-wait"]) => {
            let ids = Vec::from_iter(call.query("ids").split(','));
            let found = state.instances.iter_mut().filter(|(id, _)| ids.contains(&id.as_str()));
            let booted = found.map(|(id, sandbox)| {
                if sandbox.status == Status::Booting {
                    sandbox.enter(Status::Running);
                }
                show(id, sandbox)
            });
            wire::json(200, json!({"sandboxes": Vec::from_iter(booted)}))
        }
        // A deleted sandbox stays readable.
        ("GET", ["sandboxes", id]) => {
            let Some(sandbox) = state.instances.get_mut(*id) else {
                return refuse(404, "", "unknown");
            };
            if sandbox.status == Status::Booting && call.query("wait") == "running" {
                sandbox.enter(Status::Running);
            }
            wire::json(200, show(id, sandbox))
        }
        ("DELETE", ["sandboxes", id]) => {
            let sandbox = state.get(id)?;
            sandbox.enter(Status::Gone);
            wire::json(202, show(id, sandbox))
        }
        ("POST", ["sandboxes", id, "resume"]) => {
            let sandbox = state.get(id)?;
            if sandbox.status != Status::Paused {
                return refuse(409, "", "it is not paused");
            }
            sandbox.enter(Status::Running);
            (sandbox.status, sandbox.expires) = (Status::Booting, now + life(&sandbox.spec));
            wire::json(202, show(id, sandbox))
        }
        ("PATCH", ["sandboxes", id, "lifecycle-policy"]) => {
            let (seconds, sandbox) =
                (call.json(&POLICY)?["timeout_seconds"].take(), state.get(id)?);
            require(seconds.as_u64() >= Some(1), "a second at least")?;
            sandbox.spec["lifecycle_policy"]["timeout_seconds"] = seconds;
            sandbox.expires = now + life(&sandbox.spec);
            wire::json(200, show(id, sandbox))
        }
        ("POST", ["sandboxes", id, "access-token"]) => {
            state.get(id)?;
            state.last_grant = call.json(&["operations", "ports", "ttl_seconds"])?;
            let operations = &state.last_grant["operations"];
            require(operations.is_null() || *operations == json!(["toolbox"]), "the operations")?;
            let token = format!("{id}.{}", now + TOKEN_SECONDS);
            let expiry = "2099-01-01T00:00:00Z";
            wire::json(
                200,
                json!({"access_token": token, "expires_at": expiry, "operations": ["toolbox"], "token_type": "Bearer"}),
            )
        }
        _ => require(false, "the route").and(done()),
    }
}

fn life(spec: &Value) -> u64 {
    spec["lifecycle_policy"]["timeout_seconds"].as_u64().unwrap_or(300)
}

/// Gives the status at expiry.
fn check_creation(body: &Value) -> Answer<Status> {
    let (policy, network) = (&body["lifecycle_policy"], &body["network_policy"]);
    only(policy, &POLICY)?;
    if !network.is_null() {
        only(network, &["block_all", "allow_cidrs", "allow_domains"])?;
        let has_rules = !(network["allow_cidrs"].is_null() && network["allow_domains"].is_null());
        require(!has_rules || network["block_all"] == true, "rules need all else blocked")?;
    }
    if !(body["image"].is_null() || body["image"] == "python") {
        return refuse(404, "IMAGE_NOT_FOUND", "no such image");
    }
    let pauses = policy["on_timeout"] == "pause";
    require(!pauses || body["persistent"] == true, "only a persistent sandbox pauses")?;
    Ok(if pauses { Status::Paused } else { Status::Gone })
}

fn info(url: &str, id: &str, sandbox: &Instance) -> Value {
    let status = match sandbox.status {
        Status::Gone => "deleted".to_owned(),
        status => format!("{status:?}").to_lowercase(),
    };
    json!({
        "id": id, "name": id, "status": status, "class": "linux", "region_id": "earth",
        "cpu": 1, "cores_max": 16, "memory_mib": 1024, "disk_mib": 3072, "port_map": [],
        "persistent": sandbox.spec["persistent"], "labels": sandbox.spec["labels"],
        "toolbox_proxy_url": format!("{url}/toolbox"), "wait_cap_seconds": 3,
        "lifecycle_policy": {"timeout_seconds": life(&sandbox.spec), "wake_on_request": false},
    })
}

fn admit(shared: &Shared, call: &Call, id: &str) -> Answer<Machine> {
    let mut state = shared.state();
    let expiry = call.header("authorization").strip_prefix(&format!("Bearer {id}."));
    if expiry.and_then(|it| it.parse().ok()) <= Some(state.now) {
        return refuse(401, "", "the token is not valid");
    }
    match state.get(id)? {
        Instance { status: Status::Running, machine, .. } => Ok(machine.clone()),
        _ => refuse(409, "SANDBOX_NOT_RUNNING", "the sandbox is not running"),
    }
}

async fn toolbox(shared: &Shared, call: &Call, id: &str, path: &[&str]) -> Answer {
    let (machine, file) = (admit(shared, call, id)?, call.query("path"));
    let log = |number: &str| shared.logs.lock().unwrap()[number.parse::<usize>().unwrap()].clone();
    match (call.head.method.as_str(), path) {
        ("POST", ["files", "upload"]) => {
            machine.write(file, call.uploaded()?);
            wire::json(200, json!({"path": file, "bytes": call.uploaded()?.len()}))
        }
        ("GET", ["files", "download"]) => match std::fs::read(machine.path(file)) {
            Ok(bytes) => Ok(respond(200, "application/octet-stream", bytes)),
            Err(error) => refuse(404, "FILE_NOT_FOUND", error),
        },
        ("POST", ["processes"]) => {
            let body = call.json(&["kind", "shellCommand", "stdin", "keepLogs", "timeoutMs"])?;
            require(body["kind"] == "exec" && body["stdin"] == "closed", "a plain command")?;
            require(call.query("logs") == "text" && !call.query("waitMs").is_empty(), "the query")?;
            let number = start(shared, &machine, body["shellCommand"].as_str().unwrap_or_default());
            let mut process = outcome(log(&number)).await;
            let fixed = json!({
                "id": number, "createdAt": TIME, "cwd": HOME, "keepLogs": body["keepLogs"], "kind": "exec",
                "stdin": "closed", "truncatedHead": false, "logs": page(&log(&number).borrow(), ""),
                "state": if process["exitCode"].is_null() { "running" } else { "terminal" },
            });
            if process["exitCode"].is_null() {
                process = json!({});
            }
            process.as_object_mut().unwrap().extend(fixed.as_object().unwrap().clone());
            wire::json(201, process)
        }
        ("GET", ["processes", number, "wait"]) => wire::json(200, outcome(log(number)).await),
        ("GET", ["processes", number, "logs"]) => {
            wire::json(200, page(&log(number).borrow(), call.query("cursor")))
        }
        _ => require(false, "the route").and(done()),
    }
}

fn start(shared: &Shared, machine: &Machine, command: &str) -> String {
    let (mut happenings, log) =
        (machine.run(&["/bin/sh", "-c", command]), watch::Sender::default());
    let mut logs = shared.logs.lock().unwrap();
    logs.push(log.subscribe());
    tokio::spawn(async move {
        while let Some(happening) = happenings.recv().await {
            log.send_modify(|log: &mut Log| match happening {
                Happening::Output(channel, bytes) => {
                    log.frames.push((channel, String::from_utf8_lossy(&bytes).into_owned()));
                }
                Happening::Exit(code) => log.exit_code = Some(code),
            });
        }
    });
    (logs.len() - 1).to_string()
}

async fn outcome(mut log: watch::Receiver<Log>) -> Value {
    match tokio::time::timeout(LONGEST_HOLD, log.wait_for(|it| it.exit_code.is_some())).await {
        Ok(Ok(log)) => json!({"exitCode": log.exit_code, "reason": "exited"}),
        _ => json!({"reason": "timed_out"}),
    }
}

fn page(log: &Log, cursor: &str) -> Value {
    let start = cursor.parse().unwrap_or(0);
    let end = log.frames.len().min(start + FRAMES_A_PAGE);
    let frames = (start..end).map(|at| {
        let (channel, data) = &log.frames[at];
        json!({"channel": channel, "data": data, "cursor": (at + 1).to_string(), "timestamp": 0})
    });
    let eof = log.exit_code.is_some() && end == log.frames.len();
    json!({"frames": Vec::from_iter(frames), "nextCursor": end.to_string(), "eof": eof, "truncatedHead": false})
}
