//! When the calls of a reply start, wait and are given up.

use super::*;

#[test]
fn a_writer_waits_for_the_readers_before_it_and_holds_up_those_after_it() {
    use Access::{Read, Write};
    let calls = vec![tool(0, Read), tool(1, Read), tool(2, Write), tool(3, Read)];
    let (mut driver, [first, second]) = Driver::calling(plan(), calls);
    assert!(driver.finish(second, answered()).is_empty());
    let [writer] = starts(driver.finish(first, answered()));
    assert!(matches!(writer.step, Step::Tool { call: CallRef { index: 2, .. }, .. }));
    let [reader] = starts(driver.finish(writer.id, answered()));
    assert!(matches!(reader.step, Step::Tool { call: CallRef { index: 3, .. }, .. }));
}

#[test]
fn only_so_many_subagents_work_at_once() {
    let (mut driver, [_, second]) = Driver::calling(plan(), Vec::from_iter((0..3).map(subagent)));
    let [third] = starts(driver.finish(second, child_ended()));
    assert!(matches!(third.step, Step::Subagent(step) if step.call.index == 2));
}

#[test]
fn a_new_driver_repeats_only_what_was_under_way() {
    let calls = Vec::from_iter((0..3).map(|index| tool(index, Access::None)));
    let (mut driver, [done, waiting, cut_off]) = Driver::calling(plan(), calls);
    driver.finish(done, answered());
    driver.finish(waiting, StepResult::Waits(vec![item("a", None)]));
    let [again] = starts(driver.round([Input::Interrupted]));
    assert_eq!((again.id, again.interrupted), (cut_off, true));
}

#[test]
fn a_decision_starts_its_own_call_again() {
    let calls = vec![tool(0, Access::None), tool(1, Access::None)];
    let (mut driver, [a, b]) = Driver::calling(plan(), calls);
    driver.finish(a, StepResult::Waits(vec![item("a", None)]));
    driver.finish(b, StepResult::Waits(vec![item("b", None)]));
    assert_eq!(driver.session.stop_reason(), Some(Exit::WaitingForInput));

    let [again] = starts(driver.round_with([], &[approval("unknown"), approval("b")]));
    assert_eq!((again.id, again.decided), (b, vec![(item("b", None), 1)]));
    assert!(driver.session.items().eq([&item("a", None)]));
}

#[test]
fn a_decision_is_passed_on_to_a_subagent_at_work_and_again_if_it_never_came() {
    let (mut driver, [child]) = Driver::calling(plan(), vec![subagent(0)]);
    driver.finish(child, StepResult::Waits(vec![item("a", None), item("b", None)]));
    let [_] = starts(driver.round_with([], &[approval("a")]));

    let commands = driver.round_with([], &[approval("b")]);
    assert!(matches!(&commands[..], [Command::Forward(start)] if start.decided.len() == 2));
    let [again] = starts(driver.finish(child, StepResult::Waits(vec![item("b", None)])));
    assert_eq!(again.id, child);
}

#[test]
fn a_cancel_gives_every_call_a_result() {
    let calls = vec![tool(0, Access::Write), tool(1, Access::Write)];
    let (mut driver, [running]) = Driver::calling(plan(), calls);
    assert!(matches!(driver.round([Input::Cancel])[..], [Command::Cancel(id)] if id == running));
    let [abandon] = starts(driver.finish(running, answered()));
    assert!(
        matches!(&abandon.step, Step::Abandon(calls) if calls[..] == [CallRef { reply: 1, index: 1 }])
    );
    let commands = driver.finish(abandon.id, StepResult::Done);
    assert_eq!(driver.close(commands), Exit::Cancelled);
}
