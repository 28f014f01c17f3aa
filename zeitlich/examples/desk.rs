//! A support desk for many shops, with no table and no poller of its own.
//!
//! ```sh
//! cargo run --example desk --features server
//! ```
//!
//! It prints what to try: a customer asks for a refund, and a clerk lowers and approves it.

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::map_request;
use zeitlich::hook::{Before, HookResult, Hooks, ToolUse};
use zeitlich::message::Message;
use zeitlich::model::Price;
use zeitlich::prelude::*;
use zeitlich::serde_json::{Value, json};
use zeitlich::server::{Api, Caller, Right};
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{PendingItem, TenantBudget};

/// Pays an amount back to the customer.
#[tool(approval, idempotent)]
async fn refund(cents: u32, call: &CallContext) -> String {
    let customer = call.run().metadata("zeitlich.user").unwrap_or_default();
    // A payment service takes this key, so that a second attempt pays nothing twice.
    println!("refunding {cents} cents to {customer}, under the key {}", call.idempotency_key());
    format!("refunded {cents} cents")
}

struct Policy;

impl Hooks for Policy {
    /// It also sees an amount that a clerk has changed.
    async fn before_tool(&self, call: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
        Ok(match call.arguments["cents"].as_u64() {
            Some(10_001..) => Before::Skip("a refund is at most 100 dollars".into()),
            _ => Before::Run,
        })
    }

    /// A real desk would post this to the clerks' chat.
    async fn call_waits(&self, item: &PendingItem, call: &CallContext) -> HookResult {
        let (shop, run) = (call.run().namespace(), call.run().run_id());
        println!(
            "{shop}: `{}` {} waits in the run {run}, as the item {}",
            item.tool, item.arguments, item.id
        );
        Ok(())
    }
}

agent! {
    Support {
        system: "You handle complaints. Refund an order that arrived broken.",
        tools: [refund],
        hooks: [Policy],
        budget: Budget::new().cost_usd(0.50),
    }
}

/// Stands in for your own sign-in. It believes the header `X-User: NAME@SHOP`.
async fn authenticate(mut request: Request) -> Result<Request, StatusCode> {
    let header = request.headers().get("x-user").and_then(|it| it.to_str().ok());
    let (name, shop) = header.and_then(|it| it.split_once('@')).ok_or(StatusCode::UNAUTHORIZED)?;
    let mut caller = Caller::new().tenant(shop).user(name);
    if name == "clerk" {
        caller = caller.may(Right::ReadAll).may(Right::Approve);
    }
    request.extensions_mut().insert(caller);
    Ok(request)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let builder = Runtime::builder()
        .agent::<Support>()
        .tenant_budget(|_| TenantBudget::new().usd_per_day(20.0));
    let builder = match AnyService::from_variable("ZEITLICH_MODEL")? {
        Some(model) => builder.model(model),
        None => builder.model(scripted()).price("scripted", Price::usd_per_million(3.0, 15.0)),
    };
    let runtime = builder.embedded("target/desk.db").await?;
    let app =
        Router::new().fallback_service(Api::per_tenant(runtime)).layer(map_request(authenticate));

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!(
        r#"API=http://{}/api
curl -H 'X-User: ada@acme' --json '{{"run_id": "t1", "prompt": "My lamp is broken."}}' "$API/runs?wait=true"
curl -H 'X-User: ada@acme' --json '{{"text": "Any news?"}}' "$API/runs/t1/messages?wait=true"
curl -H 'X-User: clerk@acme' "$API/runs?open=true"
curl -H 'X-User: clerk@acme' --json '{{"item": "ITEM", "arguments": {{"cents": 900}}}}' "$API/runs/t1/approve?wait=true"
curl -H 'X-User: clerk@acme' "$API/usage"
A chat front end posts to $API/ag-ui."#,
        listener.local_addr()?
    );
    match zeitlich::server::serve(listener, app).await {}
}

fn scripted() -> ScriptedModel {
    println!(
        "The model is scripted. For a real one, set ZEITLICH_MODEL=anthropic:NAME or openai:NAME."
    );
    ScriptedModel::from_fn(|request| match request.messages {
        [_] => Answer::call("refund", json!({"cents": 2884})),
        [.., result @ Message::Tool(_)] => Answer::text(format!(
            "About your refund: {}.",
            result.text().lines().last().unwrap_or_default()
        )),
        _ => Answer::text("A colleague is looking at it."),
    })
}
