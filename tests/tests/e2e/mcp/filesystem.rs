//! The official server for files.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use zeitlich::message::Content;
use zeitlich_tests::{results, server};

use super::*;
use crate::stage::call;

/// One black pixel.
const GIF: &str = "R0lGODlhAQABAIAAAAAAAAAAACwAAAAAAQABAAACAkQBADs=";

#[tokio::test]
#[ignore = "needs the MCP server for files"]
async fn each_text_and_image_reaches_the_model_once() {
    let (stage, root) = (Stage::new(), tempfile::tempdir().unwrap());
    let path = |name: &str| root.path().join(name);
    std::fs::write(path("dot.gif"), STANDARD.decode(GIF).unwrap()).unwrap();
    let files = McpServer::command("node").args([server("MCP_FILESYSTEM")]).args([root.path()]);
    let runtime = open(&stage, &files.connect().await.unwrap()).await;
    let acts = [
        call("write_file", json!({"path": path("note"), "content": "héllo 🙂"})),
        call("read_text_file", json!({"path": path("note")})),
        call("read_media_file", json!({"path": path("dot.gif")})),
        call("read_text_file", json!({"path": path("missing")})),
    ];
    runtime.run::<User>(play("r", acts)).await.unwrap();
    let results = results(&runtime, "r").await;
    assert_eq!(results[1].text(), "héllo 🙂");
    assert!(matches!(results[2].content[..], [Content::Image(_)]), "{:?}", results[2]);
    assert!(results[3].is_error && results[3].text().contains("ENOENT"));
}
