//! Turns, and the ways in which a run ends.

use super::*;

#[test]
fn an_answer_completes_the_run() {
    let (mut driver, model) = Driver::asking(plan());
    let commands = driver.finish(model, reply(Next::Complete));
    assert_eq!(driver.close(commands), Exit::Completed);
    let session = driver.session;
    assert_eq!((session.turns(), session.position(), session.usage()), (1, 2, Usage::new(10, 5)));
}

#[test]
fn the_calls_of_the_last_turn_get_their_results() {
    let one_turn = Plan { max_turns: 1, ..plan() };
    let (mut driver, [call]) = Driver::calling(one_turn, vec![tool(0, Access::None)]);
    let commands = driver.finish(call, answered());
    assert_eq!(driver.close(commands), Exit::MaxTurns);
}

#[test]
fn a_message_that_comes_with_the_answer_gets_a_turn_even_past_the_limit() {
    let (mut driver, model) = Driver::asking(Plan { max_turns: 1, ..plan() });
    let answer = Input::Done(model, reply(Next::Complete));
    let [deliver] = starts(driver.round_with([answer], &[message()]));
    assert!(matches!(deliver.step, Step::Deliver { position: 2, entry: 0 }), "{deliver:?}");
    let [model] = starts(driver.finish(deliver.id, StepResult::Done));
    assert!(matches!(model.step, Step::Model { position: 3, turn: 2, .. }), "{model:?}");
}

#[test]
fn an_outage_fails_a_root_that_has_had_no_reply_and_stalls_a_subagent() {
    let (mut root, model) = Driver::asking(plan());
    let commands = root.finish(model, outage());
    assert_eq!(root.close(commands), Exit::Failed(failure()));

    let (mut child, model) = Driver::asking(Plan { depth: 1, ..plan() });
    assert!(child.finish(model, outage()).is_empty());
    assert_eq!(child.session.stop_reason(), Some(Exit::Stalled(failure())));
    let [again] = starts(child.round([Input::Retry]));
    assert_eq!((again.id, again.interrupted), (model, false));
}

#[test]
fn what_a_failed_step_cost_is_counted() {
    for recoverable in [true, false] {
        let (mut driver, model) = Driver::asking(Plan { depth: 1, ..plan() });
        let usage = Usage::new(7, 3);
        driver.finish(model, StepResult::Failed { failure: failure(), recoverable, usage });
        assert_eq!(driver.session.usage(), usage);
    }
}

#[test]
fn a_result_of_the_wrong_kind_fails_the_run() {
    let (mut driver, model) = Driver::asking(plan());
    let commands = driver.finish(model, answered());
    assert_eq!(driver.close(commands).failure().map(Failure::kind), Some(FailureKind::Program));
}

#[test]
fn a_cancel_leaves_the_exit_of_a_run_that_is_closing() {
    let (mut driver, model) = Driver::asking(plan());
    let commands = driver.finish(model, reply(Next::Complete));
    assert!(driver.round([Input::Cancel]).is_empty());
    assert_eq!(driver.close(commands), Exit::Completed);
}
