//! How each client sends documents.

use serde_json::{Value, json};
use zeitlich::message::{Content, Document, Message, ToolResult};
use zeitlich::model::Request;
use zeitlich_tests::Dialect;

use super::client::{Client, call, said, sent, tool};
use super::fake::Fake;

const PDF: &str = "JVBERi0lJUVPRg==";
const UNFIT: &str = "(a document that cannot be shown)";

async fn messages(dialect: Dialect) -> Value {
    let documents = [
        Document::pdf("Report", "%PDF-%%EOF"),
        Document::text("a \"b\".csv", "1,2"),
        Document::pdf("broken.pdf", "?"),
    ];
    let content = documents.map(Content::Document).to_vec();
    let thread = [
        Message::from(content.clone()),
        said("x", [call("a", "now", "")]),
        Message::Tool(ToolResult::new("a", content)),
    ];
    let fake = Fake::start().await;
    let model = Client::new(dialect, &fake.url);
    sent(&fake, &model, Request::new("", &thread, &[tool("now")])).await.body["messages"].take()
}

#[tokio::test]
async fn anthropic_gets_document_blocks_in_prompts_and_results() {
    let mut blocks = json!([
        { "type": "document", "title": "Report",
          "source": { "type": "base64", "media_type": "application/pdf", "data": PDF } },
        { "type": "document", "title": "a \"b\".csv",
          "source": { "type": "text", "media_type": "text/plain", "data": "1,2" } },
        { "type": "text", "text": UNFIT },
    ]);
    let messages = messages(Dialect::Anthropic).await;
    assert_eq!(messages[2]["content"][0]["content"], blocks);
    blocks[2]["cache_control"] = json!({ "type": "ephemeral" });
    assert_eq!(messages[0]["content"], blocks);
}

#[tokio::test]
async fn openai_gets_a_pdf_as_a_file_in_a_user_message_and_text_as_text() {
    let words = |text| json!({ "type": "text", "text": text });
    let data = format!("data:application/pdf;base64,{PDF}");
    let file = json!({ "type": "file", "file": { "filename": "Report.pdf", "file_data": data } });
    let csv = "<document name=\"a \\\"b\\\".csv\">\n1,2\n</document>";
    let messages = messages(Dialect::OpenAi).await;
    assert_eq!(messages[0]["content"], json!([file, words(csv), words(UNFIT)]));
    let result = format!("(a document, which follows the results)\n{csv}\n{UNFIT}");
    assert_eq!(messages[2]["content"], result);
    let label = words("A document from the result of call a:");
    assert_eq!(messages[3], json!({ "role": "user", "content": [label, file] }));
}
