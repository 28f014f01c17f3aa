use zeitlich::FailureKind;
use zeitlich::hook::Draft;
use zeitlich::message::Message;

use super::*;

/// Notes every point, and fails at the one that the run's metadata names.
struct Diary;

fn note(context: &CallContext, point: &str) -> HookResult {
    Ledger::of(context).add(point);
    let fails = context
        .run()
        .metadata("fail")
        .is_some_and(|it| it.split(',').any(|it| point.starts_with(it)));
    if fails { Err(ToolError::new(format_args!("at {point}"))) } else { Ok(()) }
}

impl Hooks for Diary {
    async fn before_message(&self, _: &Message, context: &CallContext) -> HookResult {
        note(context, "before_message")
    }

    async fn after_message(&self, _: &Message, context: &CallContext) -> HookResult {
        note(context, "after_message")
    }

    async fn run_started(&self, context: &CallContext) -> HookResult {
        context.set_state(&Count(10))?;
        note(context, "start")
    }

    async fn before_request(&self, _: &mut Draft<'_>, context: &CallContext) -> HookResult {
        note(context, "request")
    }

    async fn before_tool(
        &self,
        call: &ToolUse,
        context: &CallContext,
    ) -> HookResult<Before<Value>> {
        note(context, &format!("before {}", call.name)).map(|()| Before::Run)
    }

    async fn after_tool(
        &self,
        call: &ToolUse,
        _: &ToolOutput,
        context: &CallContext,
    ) -> HookResult {
        note(context, &format!("after {}", call.name))
    }

    async fn tool_failed(
        &self,
        call: &ToolUse,
        _: &ToolError,
        context: &CallContext,
    ) -> HookResult<Option<ToolOutput>> {
        note(context, &format!("failed {}", call.name)).map(|()| None)
    }

    async fn turn_ended(&self, turn: u32, context: &CallContext) -> HookResult {
        note(context, &format!("turn {turn}"))
    }

    async fn before_finish(
        &self,
        answer: &str,
        context: &CallContext,
    ) -> HookResult<Option<String>> {
        note(context, &format!("finish {answer}")).map(|()| None)
    }

    async fn run_ended(&self, exit: &Exit, context: &CallContext) -> HookResult {
        context.set_state(&Count(context.state::<Count>()?.0 + 100))?;
        note(context, &format!("end {}", exit.reason()))
    }
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Named {
    name: String,
}

/// Decides by the name.
struct Guard;

impl ToolHooks for Guard {
    type Arguments = Named;
    type Output = String;

    async fn before(
        &self,
        Named { name }: Named,
        context: &CallContext,
    ) -> HookResult<Before<Named>> {
        note(context, "own before")?;
        Ok(match name.as_str() {
            "old" => Before::Replace(Named { name: "new".to_owned() }),
            "bad" => Before::Skip("not that one".to_owned()),
            "big" => Before::Ask("it is big".to_owned()),
            _ => Before::Run,
        })
    }

    async fn after(
        &self,
        Named { name }: Named,
        output: String,
        context: &CallContext,
    ) -> HookResult {
        note(context, &format!("own after {name} {output}"))
    }
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Prompted {
    prompt: String,
}

/// Asks about one prompt, replaces another, and has a fallback.
struct Minder;

impl ToolHooks for Minder {
    type Arguments = Prompted;
    type Output = String;

    async fn before(
        &self,
        Prompted { prompt }: Prompted,
        _: &CallContext,
    ) -> HookResult<Before<Prompted>> {
        Ok(match prompt {
            _ if prompt.contains("rude") => {
                Before::Replace(Prompted { prompt: prompt.replace("rude", "kind") })
            }
            _ if prompt.contains("costly") => Before::Ask("it costs".to_owned()),
            _ => Before::Run,
        })
    }

    async fn failed(
        &self,
        _: Prompted,
        _: &ToolError,
        _: &CallContext,
    ) -> HookResult<Option<ToolOutput>> {
        Ok(Some(ToolOutput::text("fallback")))
    }
}

subagent! {
    /// Helps.
    Aide { system: "" }
}

agent! {
    Watched {
        system: "",
        tools: [create, count],
        subagents: [Aide],
        state: Count,
        sandbox: Lab,
        hooks: [for_tool("create", Guard), Diary, for_tool("Aide", Minder)],
    }
}

#[tokio::test]
async fn hooks_run_in_order_and_change_the_state() {
    let set = Set::new();
    let runtime = set.open::<Watched>().await;
    runtime.run::<Watched>(play("r", [with("create", "old"), bare("count")])).await.unwrap();
    let expected = "before_message, after_message, start, request, before create, own before, new, \
        own after new new, after create, turn 1, request, before count, after count, turn 2, request, turn 3, \
        finish done, end completed";
    assert_eq!(set.ledger.lines().join(", "), expected);
    assert_eq!(runtime.thread("r").await.unwrap().state::<Count>().unwrap().0, 111);
}

#[tokio::test]
async fn a_hook_skips_a_call_or_asks_by_its_arguments() {
    let set = Set::new();
    let runtime = set.open::<Watched>().await;
    let calls = together([
        with("create", "bad"),
        with("create", "big"),
        call("create", json!({"name": 1})),
    ]);
    let waiting = runtime.run::<Watched>(play("r", [calls])).await.unwrap();
    assert_eq!(
        Vec::from_iter(waiting.pending.iter().map(|it| it.reason.as_deref())),
        [Some("it is big")]
    );
    rest(runtime.approve("r", &waiting.pending[0].id)).await;
    let results = result_texts(&runtime, "r").await;
    assert_eq!(results[..2], ["!not that one", "big"]);
    assert!(
        results[2].starts_with("!the arguments are wrong: at `name`: invalid type"),
        "{results:?}"
    );
    assert_eq!(set.ledger.lines().iter().filter(|it| *it == "own before").count(), 2);
}

#[tokio::test]
async fn subagents_have_hooks_as_tools_do() {
    let set = Set::new();
    let runtime = set.open::<Watched>().await;
    let calls = together([
        ask("Aide", [say("rude")]),
        ask("Aide", [Act::Fail]),
        ask("Aide", [say("costly")]),
    ]);
    let waiting = runtime.run::<Watched>(play("r", [calls])).await.unwrap();
    assert_eq!(Vec::from_iter(waiting.pending.iter().map(|it| it.tool.as_str())), ["Aide"]);
    rest(runtime.approve("r", &waiting.pending[0].id)).await;
    assert_eq!(result_texts(&runtime, "r").await, ["kind", "fallback", "costly"]);
    assert_eq!(set.ledger.lines().iter().filter(|it| it.ends_with("Aide")).count(), 3 + 2);
}

#[tokio::test]
async fn a_failing_hook_fails_the_run_and_skips_no_clean_up() {
    let set = Set::new();
    let runtime = set.open::<Watched>().await;
    for point in [
        "before_message",
        "start",
        "request",
        "before create",
        "after create",
        "turn",
        "finish",
        "end",
        "start,end",
    ] {
        let outcome = runtime
            .run::<Watched>(play(point, [with("create", "a")]).metadata("fail", point))
            .await
            .unwrap();
        let (failure, first) = (outcome.exit.failure().unwrap(), point.split(',').next().unwrap());
        assert!(
            failure.kind() == FailureKind::Hook
                && failure.to_string().contains(&format!("at {first}")),
            "{failure}"
        );
        assert_eq!(outcome.later_failures.len(), usize::from(point.contains(',')));
        assert_eq!(Alive::listed(&set.lab, &outcome), Alive::NOTHING);
        assert_eq!(
            set.ledger.lines().last().unwrap().starts_with("end"),
            point != "before_message"
        );
    }
    assert_eq!(result_texts(&runtime, "after create").await, ["a"]);
    assert!(result_texts(&runtime, "before create").await[0].ends_with("was not run"));
}

/// Offers things by the state, checks the sandbox at the end, and edits requests and forks.
struct Foreman;

impl Hooks for Foreman {
    async fn enabled(&self, name: &str, context: &CallContext) -> HookResult<bool> {
        Ok(!matches!(name, "create" | "Aide") || context.state::<Count>()?.0 > 0)
    }

    async fn before_finish(&self, _: &str, context: &CallContext) -> HookResult<Option<String>> {
        let is_done = context.run().metadata("needs").is_none()
            || names(&context.borrow()?).await == "report";
        Ok((!is_done).then(|| "The report is missing.".to_owned()))
    }

    async fn before_request(&self, draft: &mut Draft<'_>, _: &CallContext) -> HookResult {
        draft.messages.to_mut().push(Message::user("Be brief."));
        Ok(())
    }

    async fn forked(&self, messages: &mut Vec<Message>, context: &CallContext) -> HookResult {
        messages.truncate(context.run().context()?);
        Ok(())
    }
}

agent! {
    Led { system: "", tools: [create, count, leave_mark], subagents: [Aide], state: Count, sandbox: Lab, hooks: [Foreman] }
}

#[tokio::test]
async fn tools_and_subagents_are_enabled_by_the_state() {
    let set = Set::new();
    let runtime = set.open::<Led>().await;
    let both = || together([with("create", "a"), ask("Aide", [say("here")])]);
    runtime.run::<Led>(play("r", [both(), bare("count"), both()])).await.unwrap();
    let results = result_texts(&runtime, "r").await;
    assert_eq!(results[0], "!there is no tool `create`; the tools are: count, leave_mark");
    assert!(results[1].starts_with("!there is no tool `Subagent`"));
    assert_eq!(results[2..], ["1", "a", "here"]);
}

#[tokio::test]
async fn a_hook_sends_the_model_back_and_shapes_requests_without_changing_the_thread() {
    let set = Set::new();
    let runtime = set.open::<Led>().await;
    let outcome = runtime
        .run::<Led>(play("r", [say("early"), mark("report")]).metadata("needs", ""))
        .await
        .unwrap();
    assert_eq!((outcome.turns, outcome.text.as_str()), (3, "done"));
    let texts =
        Vec::from_iter(runtime.thread("r").await.unwrap().messages.iter().map(Message::text));
    assert_eq!(texts[1..], ["early", "The report is missing.", ".", "[]", "done"]);
    assert_eq!(set.stage.model.last_messages().last().unwrap().text(), "Be brief.");
}

#[tokio::test]
async fn a_fork_hook_rewrites_the_copy_but_cannot_spoil_it() {
    let set = Set::new();
    let runtime = set.open::<Led>().await;
    runtime.run::<Led>(play("r", [bare("count"), bare("count")])).await.unwrap();
    runtime.run::<Led>(play("short", []).fork_thread("r").context(&3)).await.unwrap();
    assert_eq!(runtime.run_info("short").await.unwrap().messages, 3..6);
    assert_eq!(runtime.thread("short").await.unwrap().messages.len(), 6);
    assert_eq!(runtime.thread("r").await.unwrap().messages.len(), 6);

    let exit =
        runtime.run::<Led>(play("torn", []).fork_thread("r").context(&2)).await.unwrap().exit;
    assert!(exit.to_string().contains("lacks its result"), "{exit}");
}

#[tokio::test]
async fn hooks_for_a_tool_that_does_not_exist_are_refused() {
    let set = Set::new();
    let builder = set.builder().agent::<Led>().hooks::<Led>(for_tool("craete", Guard));
    let error = set.stage.world.connect(builder, true).await.unwrap_err();
    assert!(error.to_string().contains("hooks for `craete`"), "{error}");
}

#[tokio::test]
async fn hooks_for_an_argument_that_does_not_exist_are_refused() {
    let set = Set::new();
    let builder = set.builder().agent::<Watched>().hooks::<Watched>(for_tool("create", Minder));
    let error = set.stage.world.connect(builder, true).await.unwrap_err().to_string();
    assert!(error.contains("`prompt`, which it does not take; it takes: `name`"), "{error}");
}

/// Sets the sandbox up, and keeps one word from the thread.
struct Censor;

impl Hooks for Censor {
    async fn run_started(&self, context: &CallContext) -> HookResult {
        Ok(context.borrow::<Files>()?.write("set-up", "").await?)
    }

    async fn before_message(&self, message: &Message, _: &CallContext) -> HookResult {
        if message.text() == "rude" { Err(ToolError::new("no")) } else { Ok(()) }
    }
}

/// Rejects the first turn in which it is called.
#[tool]
async fn reject_once(_files: &mut Files, ledger: &Resource<Ledger>) -> Result<(), ToolError> {
    ledger.add("called");
    if ledger.lines().len() == 1 { Err(ToolError::rewind("again")) } else { Ok(()) }
}

agent! {
    Censored { system: "", tools: [wait_at_gate, reject_once, leave_mark], sandbox: Lab { checkpoint: latest }, hooks: [Censor] }
}

#[tokio::test]
async fn a_message_that_a_hook_rejects_stays_out_and_the_next_one_stays_in() {
    let set = Set::new();
    let runtime = set.open::<Censored>().await;
    let run = runtime.start::<Censored>(play("r", [wait()])).await.unwrap();
    set.stage.gate.reached_by(1).await;
    for text in ["rude", "rude", "kind"] {
        runtime.send("r", text).await.unwrap();
    }
    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit.reason(), "failed");
    let texts =
        Vec::from_iter(runtime.thread("r").await.unwrap().messages.iter().map(Message::text));
    assert_eq!(texts[2..], ["passed", "kind"]);
}

#[tokio::test]
async fn what_a_hook_sets_up_survives_a_rewind() {
    let set = Set::new();
    let runtime = set.open::<Censored>().await;
    runtime.run::<Censored>(play("r", [bare("reject_once"), mark("m")])).await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["done", "[set-up]"]);
}

#[tokio::test]
async fn hooks_can_be_called_without_a_run() {
    struct Strict;

    impl Hooks for Strict {
        async fn before_request(&self, draft: &mut Draft<'_>, _: &CallContext) -> HookResult {
            draft.system.to_mut().push_str(" Be brief.");
            Ok(())
        }

        async fn before_tool(&self, call: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
            Ok(if call.is_unrepeatable { Before::Ask(call.name.clone()) } else { Before::Run })
        }
    }

    let context = CallContext::detached();
    let mut draft = Draft::new("You work.", vec![Message::user("hi")]);
    Strict.before_request(&mut draft, &context).await.unwrap();
    assert_eq!((&*draft.system, draft.messages.len()), ("You work. Be brief.", 1));
    let decided = Strict.before_tool(&ToolUse::new("pay", json!({})), &context).await;
    assert_eq!(decided.unwrap(), Before::Ask("pay".to_owned()));
}
