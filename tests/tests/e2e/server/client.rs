//! A client of the HTTP API.

use std::collections::VecDeque;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    /// Where `/api` is below.
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { url: url.trim_end_matches('/').to_owned(), headers: Vec::new() }
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(known, _)| *known != name);
        client.headers.push((name, value.to_owned()));
        client
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        // Loading the system's roots of trust would take most of a test's time.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let http = http.timeout(Duration::from_secs(60)).build().unwrap();
        let request = http.request(method, format!("{}/api/{path}", self.url));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await
    }

    /// The run, once it has this status.
    pub async fn once(&self, run: &str, status: &str) -> Value {
        let path = format!("runs/{run}");
        zeitlich_tests::until(async || self.get(&path).await.body["status"] == status).await;
        self.get(&path).await.ok()
    }

    /// The texts of a run's messages in this role.
    pub async fn texts(&self, run: &str, role: &str) -> Vec<String> {
        let page = self.get(&format!("runs/{run}/messages")).await.ok();
        let messages = page["messages"].as_array().unwrap().iter().filter(|it| it["role"] == role);
        messages.map(|it| it["text"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn follow(&self, run: &str, after: u64) -> Events {
        let request = self.request(Method::GET, &format!("runs/{run}/events"));
        let response = request.header("Last-Event-ID", after).send().await.unwrap();
        assert!(response.status().is_success(), "{:?}", response.text().await);
        Events { response, unread: Vec::new(), ready: VecDeque::new() }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self { status: response.status().as_u16(), body: response.json().await.unwrap() }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn refused(self, status: u16, code: &str, says: &str) {
        let error = &self.body["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{self:?}");
        assert!(error["message"].as_str().unwrap().contains(says), "{self:?}");
    }
}

pub struct Events {
    pub response: Response,
    unread: Vec<u8>,
    ready: VecDeque<Value>,
}

impl Events {
    /// The next event's data, once its `event` and `id` fields are seen to agree with it.
    pub async fn next(&mut self) -> Option<Value> {
        while self.ready.is_empty() {
            self.unread.extend(self.response.chunk().await.unwrap()?);
            while let Some(end) = self.unread.windows(2).position(|it| it == b"\n\n") {
                let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
                let Some(data) = field("data: ") else { continue };
                let data: Value = serde_json::from_str(data).unwrap();
                assert_eq!(field("event: "), data["type"].as_str());
                assert_eq!(field("id: ").map(|id| id.parse().unwrap()), data["id"].as_u64());
                self.ready.push_back(data);
            }
        }
        self.ready.pop_front()
    }

    /// The events up to and with the next one of this type.
    pub async fn through(&mut self, kind: &str) -> Vec<Value> {
        let mut events = Vec::<Value>::new();
        while events.last().is_none_or(|event| event["type"] != kind) {
            events.push(self.next().await.unwrap_or_else(|| panic!("no {kind} in {events:#?}")));
        }
        events
    }

    pub async fn rest(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}

pub fn column(items: &Value, field: &str) -> Vec<Value> {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
