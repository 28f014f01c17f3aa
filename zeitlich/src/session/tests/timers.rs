//! Deadlines and working time.

use super::*;

fn two_calls() -> Vec<PlannedCall> {
    vec![tool(0, Access::None), tool(1, Access::None)]
}

fn has_timed_out(session: &Session) -> bool {
    session.exit.as_ref().and_then(Exit::failure).map(Failure::kind) == Some(FailureKind::Timeout)
}

#[test]
fn a_run_that_waits_without_a_deadline_never_wakes() {
    let (mut driver, [call]) = Driver::calling(plan(), vec![tool(0, Access::None)]);
    driver.finish(call, StepResult::Waits(vec![item("a", None)]));
    assert_eq!(driver.session.next_wake(), None);
}

#[test]
fn an_item_is_overdue_at_its_deadline_whatever_its_sibling_does() {
    let waits = StepResult::Waits(vec![item("later", Some(70))]);
    for sibling_result in [None, Some(outage()), Some(waits)] {
        let (mut driver, [call, sibling]) = Driver::calling(plan(), two_calls());
        driver.finish(call, StepResult::Waits(vec![item("a", Some(60))]));
        driver.round(sibling_result.map(|result| Input::Done(sibling, result)));
        assert_eq!(driver.session.next_wake(), Some(at(60)));

        for (now, overdue) in [(59, &[][..]), (60, &["a"])] {
            driver.now = now;
            driver.round([]);
            assert_eq!(Vec::from_iter(driver.session.overdue_items().map(|it| &it.id)), overdue);
        }
    }
}

#[test]
fn a_stall_has_one_deadline_which_a_retry_renews() {
    let (mut driver, [call]) = Driver::calling(plan(), vec![tool(0, Access::None)]);
    driver.finish(call, outage());
    driver.now = 400;
    assert!(driver.round([]).is_empty());
    assert_eq!(driver.session.next_wake(), Some(at(STALL_WAIT)));

    let [_] = starts(driver.round([Input::Retry]));
    assert_eq!(driver.session.next_wake(), None);
    driver.finish(call, outage());
    driver.now = 400 + STALL_WAIT - 1;
    assert!(driver.round([]).is_empty());
    driver.now += 1;
    let [last] = starts(driver.round([]));
    assert!(last.cancelled && has_timed_out(&driver.session));
}

#[test]
fn a_subagent_that_has_stopped_leaves_its_deadlines_to_its_parent() {
    let (mut driver, [call, sibling]) = Driver::calling(Plan { depth: 1, ..plan() }, two_calls());
    driver.finish(call, StepResult::Waits(vec![item("a", Some(60))]));
    assert_eq!(driver.session.next_wake(), Some(at(60)));
    driver.finish(sibling, outage());
    assert_eq!(driver.session.next_wake(), None);

    driver.now = 60;
    driver.round([Input::Retry]);
    assert_eq!(driver.session.overdue_items().count(), 0);
}

#[test]
fn steps_side_by_side_count_once_and_steps_in_a_row_add_up() {
    let (mut driver, [short, long]) = Driver::calling(plan(), two_calls());
    driver.round([Input::Worked(short, seconds(3)), Input::Done(short, answered())]);
    let ended = [Input::Worked(long, seconds(5)), Input::Done(long, answered())];
    let [model] = starts(driver.round(ended));
    assert_eq!(driver.session.worked(), seconds(5));
    driver.round([Input::Worked(model.id, seconds(2))]);
    assert_eq!(driver.session.worked(), seconds(7));
}

#[test]
fn only_work_uses_up_a_time_limit() {
    let (mut driver, model) = Driver::asking(Plan { depth: 1, ..plan() });
    driver.time_limit = Some(seconds(10));
    driver.round([Input::Worked(model, seconds(4))]);

    driver.now = 5000;
    let [again] = starts(driver.round([Input::Interrupted]));
    assert!(!again.cancelled);
    assert_eq!(driver.session.next_wake(), Some(at(5006)));
    let commands = driver.round([Input::Worked(model, seconds(6))]);
    assert!(matches!(commands[..], [Command::Cancel(id)] if id == model));
    assert!(has_timed_out(&driver.session));
}
