//! Runs that outlive the runtime that started them.

use super::*;

#[tokio::test]
async fn a_resumed_run_goes_on_in_its_trace_and_repeats_no_span() {
    let (stage, fake) = (Stage::new(), Traced::new());
    let (builder, id) = (chief(&stage, &fake), &stage.world.name);
    let request = play(id, [ask("Helper", [wait()])]);
    stage.world.crash::<Chief>(builder.clone(), request, async || stage.gate.arrivals() > 0).await;
    stage.gate.open();
    let runtime = stage.world.open(builder).await;
    runtime.resume(id).await.unwrap().outcome().await.unwrap();

    let trace = Trace::of(id).await;
    let expected = [
        "invoke_agent Chief",
        "  sandbox acquire",
        "  chat scripted",
        "  invoke_agent Helper",
        "    chat scripted",
        "    execute_tool wait_at_gate",
        "    execute_tool wait_at_gate",
        "    chat scripted",
        "  chat scripted",
        "  sandbox snapshot",
        "  sandbox destroy",
    ];
    assert_eq!(trace.outline(), expected);
    for (name, tokens) in [("end_run Chief", "40"), ("end_run Helper", "20")] {
        let [end] = trace.all(name)[..] else { panic!("{name} is not there once") };
        assert_eq!(attribute(end, "gen_ai.usage.input_tokens"), tokens);
    }
}

#[tokio::test]
async fn a_wait_closes_the_runs_span_and_the_rest_follows_below_it() {
    let (stage, fake) = (Stage::new(), Traced::new());
    let (runtime, id) = (stage.world.open(chief(&stage, &fake)).await, &stage.world.name);
    let request = play(id, [call("sign", zeitlich::serde_json::json!({}))]);
    let waiting = runtime.run::<Chief>(request).await.unwrap();
    runtime.approve(id, &waiting.pending[0].id).await.unwrap().outcome().await.unwrap();

    let trace = Trace::of(id).await;
    let spans =
        [("invoke_agent Chief", "waiting_for_input", "10"), ("end_run Chief", "completed", "20")];
    for (name, exit, tokens) in spans {
        let [span] = trace.all(name)[..] else { panic!("{name} is not there once") };
        assert_eq!(attribute(span, "zeitlich.run.exit"), exit);
        assert_eq!(attribute(span, "gen_ai.usage.input_tokens"), tokens);
    }
    assert!(trace.outline().contains(&"  execute_tool sign".to_owned()), "{:?}", trace.outline());
}
