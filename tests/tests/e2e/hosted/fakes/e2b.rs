//! E2B's control plane, and envd behind its proxy.

use std::net::IpAddr;
use std::time::UNIX_EPOCH;

use axum::response::Response;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::machine::Happening;
use super::state::{State, Status};
use super::wire::{self, Answer, Call, Refusal, done, only, refuse, require, respond};
use super::{KEY, OTHER_TEAMS_KEY, ROTATED_KEY};

const MISMATCH: (u16, &str) = (422, "idempotency_request_mismatch");
const CREATION: [&str; 10] = [
    "templateID",
    "timeout",
    "metadata",
    "envVars",
    "autoPause",
    "autoResume",
    "allow_internet_access",
    "network",
    "cpuCount",
    "memoryMB",
];

pub fn word(Refusal { status, code, message }: &Refusal) -> Response {
    let mut body = json!({"code": status, "message": message});
    if !code.is_empty() {
        body["error_code"] = json!(code);
    }
    respond(*status, "application/json", body.to_string())
}

pub fn answer(state: &mut State, call: &Call) -> Answer {
    if !call.header("e2b-sandbox-id").is_empty() {
        return envd(state, call);
    }
    match call.header("x-api-key") {
        KEY | ROTATED_KEY => control(state, call),
        OTHER_TEAMS_KEY => control(&mut State::new(), call),
        _ => refuse(401, "", "Invalid API key"),
    }
}

fn control(state: &mut State, call: &Call) -> Answer {
    let (key, now, (method, path)) = (call.header("idempotency-key"), state.now, call.route());
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
    require(key.len() <= 255 && key.chars().all(is_plain), "the idempotency key")?;
    match (method, &path[..]) {
        ("POST", ["v2", "sandboxes"]) => {
            let body = call.json(&CREATION)?;
            let id = state.once(key, &body, MISMATCH, |state, id| create(state, id, &body))?;
            wire::json(201, info(state, &id))
        }
        ("GET", ["v2", "sandboxes"]) => {
            let label = call.query("metadata").split_once('=');
            let found = state.instances.iter().filter(|(_, it)| {
                it.status != Status::Gone
                    && label.is_none_or(|(name, value)| it.spec["metadata"][name] == value)
            });
            let after = match call.query("startedAfter") {
                "" => Ok(UNIX_EPOCH),
                time => humantime::parse_rfc3339(time),
            };
            require(after.is_ok(), "a time in RFC 3339")?;
            let after = after.unwrap();
            let mut found = Vec::from_iter(found.filter(|(_, it)| it.started >= after));
            found.sort_by_key(|(_, it)| it.started);
            require(["", "asc", "desc"].contains(&call.query("order")), "the order")?;
            if call.query("order") != "asc" {
                found.reverse();
            }
            wire::json(200, found.iter().take(100).map(|(id, _)| info(state, id)).collect())
        }
        ("GET", ["sandboxes", id]) => {
            state.get(id).map(drop).and_then(|()| wire::json(200, info(state, id)))
        }
        ("DELETE", ["sandboxes", id]) => state.get(id).map(|it| it.enter(Status::Gone)).and(done()),
        ("POST", ["v2", "sandboxes", id, "connect"]) => {
            let body = call.json(&["timeout", "memory"])?;
            let time_of_day = state.time_of_day();
            let (life, sandbox) = (life(&body, 300)?, state.get(id)?);
            let was_paused = sandbox.status == Status::Paused;
            if was_paused && body["memory"] == false {
                sandbox.enter(Status::Stopped);
                sandbox.is_hung = false;
            } else if was_paused && sandbox.is_hung {
                return refuse(409, "sandbox_snapshot_guest_agent_unresponsive", "it had hung");
            }
            if was_paused {
                sandbox.started = time_of_day;
            }
            sandbox.expires = (now + life).max(if was_paused { 0 } else { sandbox.expires });
            sandbox.enter(Status::Running);
            wire::json(if was_paused { 201 } else { 200 }, info(state, id))
        }
        ("POST", ["sandboxes", id, "pause"]) => {
            call.json(&["memory"])?;
            running(state, id, 409)?.enter(Status::Paused);
            done()
        }
        ("POST", ["sandboxes", id, "timeout"]) => {
            running(state, id, 404)?.expires = now + life(&call.json(&["timeout"])?, 0)?;
            done()
        }
        ("PUT", ["sandboxes", id, "paused-retention"]) => {
            let seconds = call.json(&["pausedRetentionSeconds"])?["pausedRetentionSeconds"].take();
            require(seconds.is_null() || seconds.as_u64() >= Some(3600), "an hour at least")?;
            state.get(id)?.spec["pausedRetentionSeconds"] = seconds;
            done()
        }
        ("POST", ["sandboxes", id, "snapshots"]) => {
            let body = call.json(&["name", "memory"])?;
            let source = running(state, id, 404)?.machine.clone();
            let snapshot = state.once(key, &body, MISMATCH, |state, id| {
                let name = body["name"].as_str().map_or(id, |name| format!("team/{name}"));
                let copy = state.machine(Some(&source));
                state.snapshots.insert(format!("{name}:default"), copy);
                Ok(format!("{name}:default"))
            })?;
            wire::json(201, json!({"snapshotID": snapshot, "names": [snapshot]}))
        }
        ("GET", ["snapshots"]) => {
            let name = format!("/{}:", call.query("name"));
            let found = state.snapshots.keys().filter(|id| name == "/:" || id.contains(&name));
            wire::json(200, found.map(|id| json!({"snapshotID": id, "names": [id]})).collect())
        }
        ("POST", ["sandboxes", id, "fork"]) => {
            let (body, source) = (call.json(&["count", "timeout"])?, running(state, id, 409)?);
            let (image, at_expiry, spec) =
                (source.machine.clone(), source.at_expiry, source.spec.clone());
            let fork = state.once(key, &body, MISMATCH, |state, id| {
                state.add(&id, Some(&image), life(&body, 15)?, at_expiry, spec);
                Ok(id)
            })?;
            wire::json(201, json!([{"sandbox": info(state, &fork)}]))
        }
        ("DELETE", ["templates", id]) => {
            let mut alive = state.instances.values().filter(|it| it.status != Status::Gone);
            if alive.any(|it| it.spec["templateID"] == *id) {
                return refuse(400, "", "the template stays, since there are sandboxes using it");
            }
            state.snapshots.remove(*id).map_or(refuse(404, "", "no such template"), |_| done())
        }
        _ => require(false, "the route").and(done()),
    }
}

fn running<'a>(
    state: &'a mut State,
    id: &str,
    otherwise: u16,
) -> Answer<&'a mut super::state::Instance> {
    let sandbox = state.get(id)?;
    if sandbox.status == Status::Running {
        Ok(sandbox)
    } else {
        refuse(otherwise, "", "it is paused")
    }
}

fn life(body: &Value, default: u64) -> Answer<u64> {
    require(body["timeout"].is_null() || body["timeout"].is_u64(), "whole seconds")?;
    match body["timeout"].as_u64().unwrap_or(default) {
        3601.. => refuse(400, "", "Timeout cannot be greater than 1 hours"),
        seconds => Ok(seconds),
    }
}

fn create(state: &mut State, id: String, body: &Value) -> Answer<String> {
    let network = &body["network"];
    if !network.is_null() {
        only(network, &["allowOut", "denyOut", "allowPublicTraffic"])?;
    }
    let hosts =
        |list: &str| network[list].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_address = |host: &str| host.split('/').next().unwrap().parse::<IpAddr>().is_ok();
    require(hosts("denyOut").all(is_address), "only addresses can be denied")?;
    let denies_all = hosts("denyOut").any(|host| host == "0.0.0.0/0");
    require(denies_all || hosts("allowOut").all(is_address), "names need all else denied")?;
    let labels = body["metadata"].as_object().into_iter().flatten();
    require(labels.map(|(_, value)| value).all(Value::is_string), "labels are text")?;
    let image = match body["templateID"].as_str().unwrap_or_default() {
        "base" | "python" => None,
        name if state.snapshots.contains_key(name) => state.snapshots.get(name).cloned(),
        name => return refuse(404, "", format!("template '{name}' not found")),
    };
    let at_expiry = if body["autoPause"] == true { Status::Paused } else { Status::Gone };
    state.add(&id, image.as_ref(), life(body, 300)?, at_expiry, body.clone());
    Ok(id)
}

fn info(state: &State, id: &str) -> Value {
    let sandbox = &state.instances[id];
    json!({
        "sandboxID": id, "templateID": sandbox.spec["templateID"], "clientID": "client",
        "envdVersion": "0.5.0", "envdAccessToken": format!("envd-token-{id}"), "domain": null,
        "startedAt": humantime::format_rfc3339_nanos(sandbox.started).to_string(), "endAt": "2026-01-01T00:05:00Z", "expiresAt": null,
        "cpuCount": 2, "memoryMB": 512, "diskSizeMB": 10240,
        "state": if sandbox.status == Status::Paused { "paused" } else { "running" },
        "metadata": sandbox.spec["metadata"],
        "envdUnresponsiveAtPause": sandbox.is_hung && sandbox.status == Status::Paused,
        "pausedRetentionSeconds": sandbox.spec["pausedRetentionSeconds"],
    })
}

fn envd(state: &mut State, call: &Call) -> Answer {
    let id = call.header("e2b-sandbox-id");
    require(call.header("e2b-sandbox-port") == "49983", "the port")?;
    require(call.header("x-api-key").is_empty(), "the API key stays out of sandboxes")?;
    let Ok(sandbox) = running(state, id, 502) else {
        return refuse(502, "", "The sandbox was not found");
    };
    if call.header("x-access-token") != format!("envd-token-{id}") {
        return refuse(401, "", "unauthorized access");
    }
    let (machine, file, (method, path)) = (&sandbox.machine, call.query("path"), call.route());
    match (method, &path[..]) {
        ("GET", ["files"]) => match std::fs::read(machine.path(file)) {
            Ok(bytes) => Ok(respond(200, "application/octet-stream", bytes)),
            Err(error) => refuse(404, "", error),
        },
        ("POST", ["files"]) => {
            machine.write(file, call.uploaded()?);
            wire::json(
                200,
                json!([{"name": file.rsplit('/').next(), "type": "file", "path": file}]),
            )
        }
        ("POST", ["process.Process", "Start"]) => {
            require(call.header("content-type") == "application/connect+json", "the content type")?;
            require(call.header("connect-protocol-version") == "1", "the protocol's version")?;
            let message = call.body.get(5..).unwrap_or_default();
            require(call.body == frame(0, message), "one frame")?;
            let body = wire::object(message, &["process", "stdin", "tag"])?;
            require(body["stdin"] == false, "nothing would close stdin")?;
            only(&body["process"], &["cmd", "args", "envs", "cwd"])?;
            let args = body["process"]["args"].as_array().into_iter().flatten();
            let argv = [&body["process"]["cmd"]].into_iter().chain(args).filter_map(Value::as_str);
            let happenings = machine.run(&Vec::from_iter(argv));
            let first =
                [event(json!({"start": {"pid": 7}})), event(json!({"keepalive": {}}))].concat();
            wire::streamed("application/connect+json", first, happenings, |it| match it {
                Happening::Output(stream, bytes) => {
                    event(json!({"data": {stream: STANDARD.encode(bytes)}}))
                }
                Happening::Exit(code) => {
                    let mut end = json!({"exited": true, "status": format!("exit status {code}")});
                    // Protobuf's JSON leaves out a zero.
                    if code != 0 {
                        end["exitCode"] = code.into();
                    }
                    [event(json!({"end": end})), frame(2, b"{}")].concat()
                }
            })
        }
        _ => require(false, "the route").and(done()),
    }
}

fn event(event: Value) -> Vec<u8> {
    frame(0, json!({"event": event}).to_string().as_bytes())
}

fn frame(flag: u8, message: &[u8]) -> Vec<u8> {
    [&[flag][..], &(message.len() as u32).to_be_bytes(), message].concat()
}
