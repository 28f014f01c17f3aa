//! Bedrock AgentCore's Code Interpreter and Runtime.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::aws::{EVENT_STREAM, check_signature, event};
use super::machine::{Happening, MOUNT, Machine};
use super::state::{State, Status};
use super::wire::{self, Answer, Call, done, only, refuse, require, respond};
use super::{ARN, OTHER_REGION, REGION};

const INTERPRETER: &str = "aws.codeinterpreter.v1";
const TIME: &str = "2026-01-01T00:00:00Z";
const IDLE_SECONDS: u64 = 900;
/// Few, so that a search needs several pages.
const SESSIONS_A_PAGE: usize = 1;

pub fn answer(state: &mut State, call: &Call) -> Answer {
    if check_signature(call, OTHER_REGION).is_ok() {
        return route(&mut State::new(), call);
    }
    check_signature(call, REGION)?;
    route(state, call)
}

fn route(state: &mut State, call: &Call) -> Answer {
    let (method, path) = call.route();
    match &path[..] {
        ["code-interpreters", INTERPRETER, rest @ ..] => interpreter(state, call, method, rest),
        ["runtimes", ARN, action] if method == "POST" => runtime(state, call, action),
        _ => refuse(404, "", "no such resource"),
    }
}

fn check_name(name: &str, what: &str) -> Answer<()> {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    require(is_plain && (33..=100).contains(&name.len()) && !name.ends_with('-'), what)
}

fn interpreter(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    let show = |state: &State, id: &str| {
        let Some(session) = state.instances.get(id) else {
            return refuse(404, "", "no such session");
        };
        let status = if session.status == Status::Gone { "TERMINATED" } else { "READY" };
        Ok(json!({
            "codeInterpreterIdentifier": INTERPRETER, "sessionId": id, "name": session.spec["name"],
            "status": status, "createdAt": humantime::format_rfc3339(session.started).to_string(),
            "lastUpdatedAt": TIME, "sessionTimeoutSeconds": session.spec["sessionTimeoutSeconds"],
        }))
    };
    match (method, path) {
        ("PUT", ["sessions", "start"]) => {
            let body = call.json(&["name", "sessionTimeoutSeconds", "clientToken"])?;
            let token = body["clientToken"].as_str().unwrap_or_default();
            let life = body["sessionTimeoutSeconds"].as_u64().unwrap_or(900);
            check_name(token, "the token")
                .and(require((1..=28_800).contains(&life), "the time-out"))?;
            let id = state.once(token, &Value::Null, (409, ""), |state, id| {
                state.add(&id, None, life, Status::Gone, body.clone());
                Ok(id)
            })?;
            wire::json(200, show(state, &id)?)
        }
        ("GET", ["sessions", "get"]) => wire::json(200, show(state, call.query("sessionId"))?),
        ("POST", ["sessions", "list"]) => {
            let body = call.json(&["maxResults", "nextToken", "status"])?;
            let start = body["nextToken"].as_str().map_or(0, |it| it.parse().unwrap());
            let all = state.instances.keys().filter_map(|id| show(state, id).ok());
            let all = Vec::from_iter(
                all.filter(|it| body["status"].is_null() || it["status"] == body["status"]),
            );
            let end = all.len().min(start + SESSIONS_A_PAGE);
            let next = (end < all.len()).then(|| end.to_string());
            wire::json(200, json!({"items": all[start..end], "nextToken": next}))
        }
        ("PUT", ["sessions", "stop"]) => {
            let id = call.query("sessionId");
            let session = show(state, id)?;
            state.get(id).or(refuse(409, "", "the session has ended"))?.enter(Status::Gone);
            wire::json(200, session)
        }
        ("POST", ["tools", "invoke"]) => {
            let id = call.header("x-amzn-code-interpreter-session-id");
            show(state, id)?;
            let session = state.get(id).or(refuse(400, "", "the session is not active"))?;
            tool(&session.machine, &call.json(&["name", "arguments"])?)
        }
        _ => require(false, "the route").and(done()),
    }
}

fn tool(machine: &Machine, body: &Value) -> Answer {
    let arguments = &body["arguments"];
    only(arguments, &["command", "paths", "content"])?;
    let result = |is_error: bool, block: Value| {
        let result = event("result", json!({"isError": is_error, "content": [block]}));
        Ok(respond(200, EVENT_STREAM, result))
    };
    let said = |text: &str| json!({"type": "text", "text": text});
    let path = arguments["paths"][0].as_str().or(arguments["content"][0]["path"].as_str());
    match (body["name"].as_str().unwrap_or_default(), path) {
        (_, Some(path)) if path.starts_with('/') => result(true, said("the path must be relative")),
        ("writeFiles", Some(path)) => {
            let blob = arguments["content"][0]["blob"].as_str().unwrap_or_default();
            machine.write(path, &STANDARD.decode(blob).unwrap());
            result(false, said("written"))
        }
        ("readFiles", Some(path)) => match std::fs::read(machine.path(path)).map(String::from_utf8)
        {
            Err(error) => result(true, said(&error.to_string())),
            Ok(content) => {
                let resource = match content {
                    Ok(text) => json!({"type": "text", "text": text}),
                    Err(binary) => {
                        json!({"type": "blob", "blob": STANDARD.encode(binary.as_bytes())})
                    }
                };
                result(false, json!({"type": "resource", "resource": resource}))
            }
        },
        ("executeCommand", None) => {
            let command = arguments["command"].as_str().unwrap_or_default();
            let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
            // Nothing comes before the end, and lines end as on a terminal.
            let frames = move |happening| match happening {
                Happening::Output(stream, bytes) => {
                    (if stream == "stdout" { &mut stdout } else { &mut stderr }).extend(bytes);
                    Vec::new()
                }
                Happening::Exit(code) => {
                    let text = |bytes| String::from_utf8_lossy(bytes).replace('\n', "\r\n");
                    let output =
                        json!({"stdout": text(&stdout), "stderr": text(&stderr), "exitCode": code});
                    event(
                        "result",
                        json!({"isError": code != 0, "content": [], "structuredContent": output}),
                    )
                }
            };
            wire::streamed(
                EVENT_STREAM,
                Vec::new(),
                machine.run(&["/bin/sh", "-c", command]),
                frames,
            )
        }
        _ => require(false, "the tool").and(done()),
    }
}

fn runtime(state: &mut State, call: &Call, action: &str) -> Answer {
    let id = call.header("x-amzn-bedrock-agentcore-runtime-session-id");
    check_name(id, "the session's id")?;
    if action == "stopruntimesession" {
        let running = state.instances.get_mut(id).filter(|it| it.status == Status::Running);
        running.map_or(refuse(404, "", "no such session"), Ok)?.enter(Status::Stopped);
        return wire::json(200, json!({}));
    }
    require(action == "commands", "the route")?;
    let body = call.json(&["command", "timeout"])?;
    let command = body["command"].as_str().unwrap_or_default();
    require((1..=65_536).contains(&command.chars().count()), "the command's length")?;
    require((1..=3600).contains(&body["timeout"].as_u64().unwrap_or(300)), "the time-out")?;

    // First use starts a machine, to which only the session storage of an earlier one comes back.
    let earlier = state.get(id).ok().map(|it| (it.status, it.machine.path(MOUNT)));
    if !matches!(earlier, Some((Status::Running, _))) {
        state.add(id, None, IDLE_SECONDS, Status::Stopped, Value::Null);
        if let Some((_, storage)) = earlier {
            std::fs::rename(storage, state.get(id)?.machine.path(MOUNT)).unwrap();
        }
    }
    let (expires, session) = (state.now + IDLE_SECONDS, state.get(id)?);
    session.expires = expires;
    let chunk = |payload| event("chunk", payload);
    let happenings = session.machine.run(&["/bin/sh", "-c", command]);
    wire::streamed(EVENT_STREAM, chunk(json!({"contentStart": {}})), happenings, move |it| match it
    {
        Happening::Output(stream, bytes) => {
            chunk(json!({"contentDelta": {stream: String::from_utf8_lossy(&bytes)}}))
        }
        Happening::Exit(code) => {
            chunk(json!({"contentStop": {"exitCode": code, "status": "COMPLETED"}}))
        }
    })
}
