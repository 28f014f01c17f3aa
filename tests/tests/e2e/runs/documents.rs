//! Documents in prompts and results.

use serde_json::json;
use zeitlich::message::{Content, Document, Message};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::{World, builder, results};

fn pdf(bytes: usize) -> Document {
    Document::pdf("a.pdf", format!("%PDF-1.7{}%%EOF", " ".repeat(bytes - 13)))
}

/// Returns a text file, and PDFs of these sizes.
#[tool]
async fn fetch(sizes: Vec<usize>) -> ToolOutput {
    let output = ToolOutput::document(Document::text("notes", "Some notes."));
    sizes.into_iter().map(pdf).fold(output, ToolOutput::with_document)
}

agent!(Reader { system: "You read.", tools: [fetch] });

#[tokio::test]
async fn documents_reach_the_model_and_the_thread_within_the_limits() {
    let world = World::patient();
    let ask = |sizes: &[usize]| Answer::call("fetch", json!({ "sizes": sizes }));
    let large = [(15 << 20) + 1, 5 << 20, 14 << 20, 5000];
    let model = ScriptedModel::new([ask(&[13; 25]), ask(&large), Answer::text("done")]);
    let runtime = world.open(builder().agent::<Reader>().model(model.clone())).await;
    let request = RunRequest::new("Read.").document(pdf(5001)).thread("t");
    assert_eq!(runtime.run::<Reader>(request).await.unwrap().exit, Exit::Completed);

    let prompt = Message::from(vec![Content::Text("Read.".into()), Content::Document(pdf(5001))]);
    assert_eq!(model.last_messages()[0], prompt);
    let results = results(&runtime, "t").await;
    let left_out = |why| Content::Text(format!("[left out, since {why}]"));
    let too_much = left_out("a result holds 20 images and documents, of 18 MiB in all");
    assert_eq!(results[0].content[19..], [Content::Document(pdf(13)), too_much.clone()]);
    let expected = [
        Content::Document(Document::text("notes", "Some notes.")),
        left_out("the document `a.pdf` is over 15 MiB; send a part of it"),
        Content::Document(pdf(5 << 20)),
        too_much,
        Content::Document(pdf(5000)),
    ];
    assert_eq!(results[1].content, expected);
}

#[tokio::test]
async fn a_prompt_with_a_document_that_services_refuse_starts_no_run() {
    let (world, model) = (World::new(), ScriptedModel::new([]));
    let runtime = world.open(builder().agent::<Reader>().model(model)).await;
    for (document, part) in [
        (Document::pdf("a", ""), "not a PDF"),
        (Document::pdf("a", "<html>"), "not a PDF"),
        (Document::pdf("a", "%PDF-1.7 1 0 obj"), "cut short"),
        (Document::pdf("a", "%PDF-1.7 trailer << /Encrypt 5 0 R >> %%EOF"), "encrypted"),
        (Document::text("a", " \n"), "blank"),
        (Document::text("a", "x".repeat((1 << 20) + 1)), "1 MiB"),
        (Document::text("", "x"), "name"),
        (Document::text("a\nb", "x"), "name"),
    ] {
        let request = RunRequest::new("Read.").document(document).thread("t");
        let error = runtime.run::<Reader>(request).await.unwrap_err().to_string();
        assert!(error.contains(part), "{error}");
    }
    assert!(runtime.thread("t").await.is_err());
}
