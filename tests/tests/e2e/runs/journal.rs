//! Reading a run's journal.

use serde_json::json;
use zeitlich::journal::{Entry, Fact};
use zeitlich::testing::Answer;
use zeitlich_tests::{World, builder};

use super::*;

/// Does nothing, once that is approved.
#[tool(approval)]
async fn sign() {}

agent! { Signer { system: "", tools: [sign] } }

#[tokio::test]
async fn a_reader_in_another_process_is_woken_and_gets_each_entry_once() {
    let model = ScriptedModel::new([Answer::call("sign", json!({})), Answer::text("Signed.")]);
    let (world, builder) = (World::new(), builder().agent::<Signer>().model(model));
    let runtime = world.open(builder.clone()).await;
    let item = runtime.run::<Signer>(named("r")).await.unwrap().pending.remove(0).id;

    let reader = world.client(builder).await;
    let mut journal = reader.journal("r").await.unwrap();
    let mut entries = journal.read(u32::MAX).await.unwrap();
    assert!(!journal.has_ended());
    let follow = async {
        while !journal.has_ended() {
            journal.changed().await;
            entries.extend(journal.read(u32::MAX).await.unwrap());
        }
    };
    let follow = tokio::time::timeout(Duration::from_secs(60), follow);
    let (followed, approved) = tokio::join!(follow, runtime.approve("r", &item));
    followed.unwrap();
    approved.unwrap();

    assert!(entries.iter().zip(1..).all(|(entry, number)| entry.number == number));
    let positions = entries.iter().filter_map(|entry| entry.fact.message());
    assert_eq!(Vec::from_iter(positions), [0, 1, 2, 3]);
    let last = entries.last().unwrap();
    assert!(matches!(last, Entry { fact: Fact::Stopped { exit: Exit::Completed, .. }, .. }));
    assert_eq!(journal.turns(&last.run_id).await.unwrap(), [(1, 1), (3, 2)].into());
    let [(3, answer)] = &reader.messages("t", 3..9).await.unwrap()[..] else { panic!() };
    assert_eq!(answer.text(), "Signed.");

    journal.seek_after(1);
    assert_eq!(journal.read(2).await.unwrap(), entries[1..3]);
    assert!(!journal.has_ended());
    journal.seek_after(last.number);
    assert!(journal.read(2).await.unwrap().is_empty() && journal.has_ended());
}
