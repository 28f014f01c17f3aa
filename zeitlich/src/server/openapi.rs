//! Making the router and the OpenAPI document from one list of routes.
//!
//! A route's query and body are read from the types of its handler, so the two cannot part.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, on};
use http::HeaderMap;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::access::CallerRuntime;
use super::body::Body;
use super::extract::{Options, OwnRun, Run, SignalOf};
use super::shapes::Refusal;
use super::state::Shared;

pub(super) struct Routes {
    router: Router<Shared>,
    paths: Value,
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

/// One route's part of the document.
pub(super) struct Operation<'a> {
    json: &'a mut Value,
    requests: &'a mut SchemaGenerator,
    answers: &'a mut SchemaGenerator,
}

impl Routes {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            router: Router::new(),
            paths: json!({}),
            requests: settings.clone().into_generator(),
            answers: settings.for_serialize().into_generator(),
        }
    }

    pub(super) fn get<T: Reads>(
        &mut self,
        path: &str,
        handler: impl Handler<T, Shared>,
    ) -> Operation<'_> {
        self.add(("get", MethodFilter::GET), path, handler)
    }

    pub(super) fn post<T: Reads>(
        &mut self,
        path: &str,
        handler: impl Handler<T, Shared>,
    ) -> Operation<'_> {
        self.add(("post", MethodFilter::POST), path, handler)
    }

    fn add<T: Reads>(
        &mut self,
        (method, filter): (&str, MethodFilter),
        path: &str,
        handler: impl Handler<T, Shared>,
    ) -> Operation<'_> {
        self.router =
            std::mem::take(&mut self.router).route(&format!("/api{path}"), on(filter, handler));
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        let refusal = json!({
            "description": "A refusal. Its `code` says why.",
            "content": {"application/json": {"schema": self.answers.subschema_for::<Refusal>()}},
        });
        let json = &mut self.paths[path][method];
        *json = json!({
            "parameters": names.map(parameter).collect::<Value>(),
            "responses": {"4XX": refusal, "5XX": refusal},
        });
        let mut operation =
            Operation { json, requests: &mut self.requests, answers: &mut self.answers };
        T::describe(&mut operation);
        operation
    }

    pub(super) fn finish(mut self) -> (Router<Shared>, Value) {
        let mut schemas = self.requests.take_definitions(true);
        schemas.extend(self.answers.take_definitions(true));
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "zeitlich", "version": env!("CARGO_PKG_VERSION")},
            // Relative to this document, wherever the application has mounted it.
            "servers": [{"url": "../api"}],
            "paths": self.paths,
            "components": {"schemas": schemas},
        });
        (self.router, document)
    }
}

impl Operation<'_> {
    pub(super) fn named(self, id: &str, summary: &str) -> Self {
        (self.json["operationId"], self.json["summary"]) = (id.into(), summary.into());
        self
    }

    pub(super) fn gives<T: JsonSchema>(self, status: &str) -> Self {
        let content = json!({"application/json": {"schema": self.answers.subschema_for::<T>()}});
        self.json["responses"][status] =
            json!({"description": T::schema_name(), "content": content});
        self
    }

    pub(super) fn streams(self) -> Self {
        self.json["responses"]["200"] =
            json!({"description": "Server-sent events", "content": {"text/event-stream": {}}});
        self
    }

    pub(super) fn may_be_empty(self, why: &str) {
        self.json["responses"]["204"] = json!({"description": why});
    }
}

/// What a handler takes from a request.
pub(super) trait Reads: 'static {
    fn describe(_: &mut Operation<'_>) {}
}

impl Reads for CallerRuntime {}
impl Reads for Run {}
impl Reads for OwnRun {}
impl Reads for SignalOf {}
impl Reads for HeaderMap {}

impl<T: JsonSchema + 'static> Reads for Options<T> {
    fn describe(operation: &mut Operation<'_>) {
        let schema = T::json_schema(operation.requests);
        let fields = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let parameters = fields.map(|(name, schema)| {
            let mut schema = schema.clone();
            // A query says null by leaving the name out.
            if let Some(first) = schema["type"].get(0).cloned() {
                schema["type"] = first;
            }
            json!({"name": name, "in": "query", "schema": schema})
        });
        if let Some(all) = operation.json["parameters"].as_array_mut() {
            all.extend(parameters);
        }
    }
}

impl<T: JsonSchema + 'static> Reads for Body<T> {
    fn describe(operation: &mut Operation<'_>) {
        let content =
            json!({"application/json": {"schema": operation.requests.subschema_for::<T>()}});
        // An empty body stands for `{}`.
        let is_required = T::json_schema(operation.requests).get("required").is_some();
        operation.json["requestBody"] = json!({"required": is_required, "content": content});
    }
}

/// axum names a handler by a marker and its arguments.
macro_rules! arguments {
    ($(($($argument:ident),*))*) => {$(
        impl<Marker: 'static, $($argument: Reads),*> Reads for (Marker, $($argument),*) {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
            }
        }
    )*};
}

arguments! { (A) (A, B) (A, B, C) (A, B, C, D) }
