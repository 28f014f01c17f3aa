//! A server of the 2026 protocol on HTTP, with its authorization server.
//!
//! Like the strictest of those, it checks PKCE and the resource, and a refresh token works once.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Barrier;
use zeitlich::mcp::McpServer;

/// Every code and token starts with this.
pub const SECRET: &str = "dummy-secret-";
/// How many calls of `meet` must be under way for one to end.
pub const CROWD: usize = 40;

type Fields = HashMap<String, String>;

#[derive(Clone)]
pub struct Fake {
    origin: String,
    state: Arc<Mutex<State>>,
    crowd: Arc<Barrier>,
}

#[derive(Default)]
pub struct State {
    pub guards_calls: bool,
    pub guards_list: bool,
    /// Makes it refuse the next call that has a state.
    pub has_restarted: bool,
    /// Makes it answer the next call that has a state with this status.
    pub refuses_state_with: Option<StatusCode>,
    pub refuses_clients: bool,
    /// In seconds.
    pub token_life: Option<u64>,
    /// What it names in place of its own.
    pub authorization_endpoint: Option<&'static str>,
    /// Each with the fields of its sign-in, and `user`.
    pub access_tokens: BTreeMap<String, Fields>,
    pub refresh_tokens: BTreeMap<String, Fields>,
    codes: BTreeMap<String, Fields>,
    issued: usize,
    pub refreshes: usize,
    /// The `params` of the calls that were let in.
    pub calls: Vec<Value>,
}

impl Fake {
    /// It has a thread of its own, so that a test may block.
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let fake = Self { origin, state: Arc::default(), crowd: Arc::new(Barrier::new(CROWD)) };
        let served = fake.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            served.answer(&uri, &headers, &body).await
        };
        std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                axum::serve(listener, axum::Router::new().fallback(answer)).await
            })
        });
        fake
    }

    pub fn guarded() -> Self {
        let fake = Self::start();
        fake.state().guards_calls = true;
        fake
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    pub fn server(&self) -> McpServer {
        McpServer::url(self.url()).name("fake")
    }

    /// Signs `user` in at `url`, and gives the address that their browser is sent back to.
    pub fn sign_in(&self, url: &str, user: &str) -> String {
        let mut fields = fields(url.strip_prefix(&format!("{}/authorize?", self.origin)).unwrap());
        assert_eq!((&*fields["code_challenge_method"], &fields["resource"]), ("S256", &self.url()));
        let mut state = self.state();
        let code = state.secret();
        let back = format!("{}?code={code}&state={}", fields["redirect_uri"], fields["state"]);
        fields.insert("user".to_owned(), user.to_owned());
        state.codes.insert(code, fields);
        back
    }

    async fn answer(&self, uri: &Uri, headers: &HeaderMap, body: &str) -> Response {
        let origin = &self.origin;
        let own = format!("{origin}/authorize");
        let document = match uri.path() {
            "/mcp" => {
                return self.rpc(headers, serde_json::from_str(body).unwrap_or_default()).await;
            }
            "/token" => return self.token(&fields(body)),
            "/register" => json!({"client_id": "registered", "redirect_uris": []}),
            "/resource" => json!({"resource": self.url(), "authorization_servers": [origin]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin,
                "authorization_endpoint": self.state().authorization_endpoint.unwrap_or(&own),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
            }),
            _ => return StatusCode::NOT_FOUND.into_response(),
        };
        Json(document).into_response()
    }

    fn token(&self, asked: &Fields) -> Response {
        let mut state = self.state();
        if state.refuses_clients {
            let refusal = Json(json!({"error": "invalid_client"}));
            return (StatusCode::UNAUTHORIZED, refusal).into_response();
        }
        let granted = if asked["grant_type"] == "refresh_token" {
            state.refreshes += 1;
            state.refresh_tokens.remove(&asked["refresh_token"])
        } else {
            let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&asked["code_verifier"]));
            let begun = state.codes.remove(&asked["code"]);
            begun.filter(|it| {
                it["code_challenge"] == challenge && it["redirect_uri"] == asked["redirect_uri"]
            })
        };
        let fits =
            |it: &Fields| it["client_id"] == asked["client_id"] && asked["resource"] == self.url();
        let Some(granted) = granted.filter(fits) else {
            return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"})))
                .into_response();
        };
        let (access, refresh, life) = (state.secret(), state.secret(), state.token_life.take());
        state.access_tokens.insert(access.clone(), granted.clone());
        state.refresh_tokens.insert(refresh.clone(), granted);
        let tokens = json!({"access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": life});
        Json(tokens).into_response()
    }

    async fn rpc(&self, headers: &HeaderMap, request: Value) -> Response {
        let shown = headers.get("authorization").map_or("", |it| it.to_str().unwrap());
        let granted = self.state().access_tokens.get(shown.trim_start_matches("Bearer ")).cloned();
        let (params, is_call) = (&request["params"], request["method"] == "tools/call");
        let is_guarded = if is_call { self.state().guards_calls } else { self.state().guards_list };
        let refuse = |status, details: &str| {
            let challenge =
                format!("Bearer resource_metadata=\"{}/resource\", {details}", self.origin);
            (status, [("www-authenticate", challenge)], format!("`{shown}` will not do"))
                .into_response()
        };
        match &granted {
            None if is_guarded => return refuse(StatusCode::UNAUTHORIZED, r#"scope="read""#),
            Some(granted) if params["name"] == "write" && !granted["scope"].contains("write") => {
                return refuse(
                    StatusCode::FORBIDDEN,
                    r#"error="insufficient_scope", scope="write""#,
                );
            }
            _ if is_call => self.state().calls.push(params.clone()),
            _ => {}
        }
        if params["requestState"].is_string() && std::mem::take(&mut self.state().has_restarted) {
            let error = json!({"code": -32602, "message": "that state has expired"});
            return Json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}))
                .into_response();
        }
        if params["requestState"].is_string()
            && let Some(status) = self.state().refuses_state_with.take()
        {
            return status.into_response();
        }
        let says = |text: &str| json!({"resultType": "complete", "content": [{"type": "text", "text": text}]});
        let result = match params["name"].as_str() {
            Some("book") => {
                book(params).unwrap_or_else(|| says(params["requestState"].as_str().unwrap()))
            }
            Some("http") => match self.scripted(&params["arguments"], &request["id"]) {
                Some(response) => return response,
                None => says("done"),
            },
            Some("meet") => {
                self.crowd.wait().await;
                says("met")
            }
            Some(_) => says(granted.as_ref().map_or(shown, |granted| &granted["user"])),
            None => {
                let mut result =
                    json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
                if request["method"] == "server/discover" {
                    result["supportedVersions"] = json!(["2026-07-28"]);
                    result["capabilities"] = json!({"tools": {}});
                } else {
                    let tools = ["book", "http", "meet", "whoami", "write"];
                    result["tools"] =
                        tools.map(|name| json!({"name": name, "inputSchema": {}})).into();
                }
                result
            }
        };
        Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
    }

    /// The answer that the arguments describe, the first time that they come. Its body is Latin-1.
    fn scripted(&self, arguments: &Value, id: &Value) -> Option<Response> {
        let times = self.state().calls.iter().filter(|it| it["arguments"] == *arguments).count();
        let body = arguments["body"].as_str().unwrap_or_default().replace("ID", &id.to_string());
        let response = Response::builder()
            .status(arguments["status"].as_u64().unwrap_or(200) as u16)
            .header("content-type", arguments["type"].as_str().unwrap_or("application/json"))
            .header("retry-after", "1")
            .body(Body::from(Vec::from_iter(body.chars().map(|letter| letter as u8))));
        response.ok().filter(|_| times == 1)
    }
}

impl State {
    fn secret(&mut self) -> String {
        self.issued += 1;
        format!("{SECRET}{}", self.issued)
    }
}

/// Asks for a form and a visit, and then to be called once more with their responses as its state.
fn book(params: &Value) -> Option<Value> {
    let ask = |params: Value| json!({"method": "elicitation/create", "params": params});
    let fields = json!({"name": {"type": "string"}, "seats": {"type": "integer", "default": 1}});
    let schema = json!({"type": "object", "properties": fields, "required": ["name"]});
    let url = params["arguments"]["url"].as_str().unwrap_or("https://pay.example/1");
    let requests = json!({
        "a": ask(json!({"mode": "form", "message": "<b>Who</b> travels?", "requestedSchema": schema})),
        "b": ask(json!({"mode": "url", "message": "Pay.", "url": url})),
    });
    match params["requestState"].as_str() {
        None => Some(
            json!({"resultType": "input_required", "inputRequests": requests, "requestState": "asked"}),
        ),
        Some("asked") => Some(
            json!({"resultType": "input_required", "requestState": params["inputResponses"].to_string()}),
        ),
        Some(_) => None,
    }
}

fn fields(encoded: &str) -> Fields {
    Url::parse(&format!("a:?{encoded}")).unwrap().query_pairs().into_owned().collect()
}

/// The responses that a call of `book` got, from its result.
pub fn booked(result: &str) -> Value {
    serde_json::from_str(result.lines().next().unwrap()).unwrap()
}
