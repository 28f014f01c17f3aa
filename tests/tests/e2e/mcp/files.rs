//! Files of servers as other clients write them.

use serde_json::{Value, json};
use zeitlich::mcp::McpError;

use super::*;

fn read(file: &Value) -> Result<Vec<McpServer>, McpError> {
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file.to_string()).unwrap();
    McpServer::from_file(&saved)
}

fn with(mut server: Value, fields: &Value) -> Value {
    server.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"mcpServers": {"a": server}})
}

#[test]
fn a_server_is_switched_off_in_any_clients_words() {
    let server = || json!({"command": "true"});
    for off in [json!({"enabled": false}), json!({"Disabled": true}), json!({"isActive": false})] {
        assert!(read(&with(server(), &off)).unwrap().is_empty(), "{off}");
    }
    for (mut file, left) in [
        (json!({"mcp": {"excluded": ["a"]}}), 0),
        (json!({"mcp": {"allowed": ["b"]}}), 0),
        (json!({"disabledMcpjsonServers": ["a"]}), 0),
        (json!({"mcp": {"allowed": ["a"]}, "theme": "dark", "permissions": {"deny": []}}), 1),
    ] {
        file["mcpServers"] = json!({"a": server()});
        assert_eq!(read(&file).unwrap().len(), left, "{file}");
    }
    let harmless =
        json!({"enabled": true, "autoApprove": ["x"], "_own": 1, "timeout": "60.0", "oauth": null});
    assert_eq!(read(&with(server(), &harmless)).unwrap().len(), 1);
}

#[test]
fn what_may_restrict_and_cannot_be_honoured_is_refused() {
    for (fields, why) in [
        (json!({"sandboxEnabled": true}), "`sandboxEnabled` is not supported"),
        (json!({"excludeTool": ["a"]}), "`excludeTool` is not supported"),
        (json!({"enabled": "no"}), "true or false"),
        (json!({"disabledTools": "a"}), "must be a list"),
        (json!({"disabledTools": [], "disabled_tools": ["a"]}), "remove one"),
        (json!({"only": ["a"], "tools": ["b"]}), "keep one"),
        (json!({"oauth": {"audiences": ["a"]}}), "`audiences` is not supported"),
        (json!({"args": ["${input:api-key}"]}), "set the variable `API_KEY`"),
        (json!({"args": ["${command:pick}"]}), "cannot be filled in"),
        (json!({"tools": {"deny": ["a"]}}), "not `deny`"),
    ] {
        let error = read(&with(json!({"command": "true"}), &fields)).unwrap_err();
        assert_has(&error.to_string(), &["the server `a`", why]);
    }
    for file in [
        json!({"mcp": {}, "tools": {"a_*": false}}),
        json!({"mcp": {}, "permission": {"a_erase": "deny"}}),
        json!({"mcp": {"servers": {}}, "permissions": [{"action": "a_erase", "effect": "deny"}]}),
    ] {
        assert_has(&read(&file).unwrap_err().to_string(), &["restricts tools"]);
    }
    let file = json!({"mcpServers": {}, "permissions": {"deny": ["mcp__a__erase"]}});
    assert_has(&read(&file).unwrap_err().to_string(), &["`permissions.deny`", "`except`"]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn tools_are_chosen_and_limited_in_any_clients_words() {
    let odd = Odd::new();
    let node = json!({"command": "node", "args": [tool_file("mcp-server.mjs")], "env": {"LOG": odd.0.path()}});
    let connect =
        async |fields: &Value| read(&with(node.clone(), fields)).unwrap().remove(0).connect().await;
    for fields in [
        json!({"includeTools": ["hang"]}),
        json!({"enabled_tools": ["hang", "answer"], "disabled_tools": ["answer"]}),
        json!({"tools": ["*"], "excludeTools": ["*e*"]}),
        json!({"tools": {"include": ["*an*"], "exclude": ["answer"]}}),
    ] {
        let tools = connect(&fields).await.unwrap();
        assert_eq!(Vec::from_iter(tools.specs().map(|spec| spec.name())), ["hang"], "{fields}");
    }
    let misspelt = connect(&json!({"disabledTools": ["a_hang"]})).await.unwrap_err();
    assert_has(&misspelt.to_string(), &["no tool `a_hang`"]);

    let tools = connect(&json!({"timeout": 1})).await.unwrap();
    let results = results_of(&tools, [crate::stage::call("hang", json!({}))]).await;
    assert_has(&results[0], &["1s"]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn other_clients_files_start_their_servers() {
    let root = tempfile::tempdir().unwrap();
    let project = root.path().canonicalize().unwrap();
    std::fs::create_dir(project.join(".vscode")).unwrap();
    std::fs::copy(tool_file("mcp-server.mjs"), project.join("server.mjs")).unwrap();
    std::fs::write(project.join(".env"), "\u{feff}# Keys\r\nLOG=log\r\nWORD='a b'\r\n").unwrap();
    let vs_code = r#"// A comment
        {"inputs": [{"id": "the-word", "default": "c"}], "servers": {"a": {
            "type": "stdio", "command": "node", "args": ["${workspaceFolder}${/}server.mjs"], /* and another */
            "envFile": ".env", "env": {"MORE": "${input:the-word} ${env:CARGO_MANIFEST_DIR}",},
        }}}"#;
    let open_code = r#"{"mcp": {"a": {"type": "local", "command": ["node", "server.mjs"], "enabled": true,
        "environment": {"LOG": "log", "WORD": "{env:CARGO_MANIFEST_DIR}", "MORE": "$CARGO_MANIFEST_DIR"}}}}"#;
    let codex = "model = 'm'\n[mcp_servers.a]\ncommand = 'node'\nargs = ['server.mjs']\n\
        env_vars = ['CARGO_MANIFEST_DIR']\nenv = { LOG = 'log', WORD = '$ecret{x}' }";
    let here = std::env::var("CARGO_MANIFEST_DIR").unwrap();
    for (name, text, expected) in [
        (".vscode/mcp.json", vs_code, ["a b", &format!("c {here}"), "unset"]),
        ("opencode.jsonc", open_code, [&here, &here, "unset"]),
        ("config.toml", codex, ["$ecret{x}", "unset", &here]),
    ] {
        std::fs::write(project.join(name), text.replace('\n', "\r\n")).unwrap();
        let tools = McpServer::from_file(project.join(name)).unwrap().remove(0).connect().await;
        let variable = |name| crate::stage::call("variable", json!({"name": name}));
        let acts = ["WORD", "MORE", "CARGO_MANIFEST_DIR"].map(variable);
        assert_eq!(results_of(&tools.unwrap(), acts).await, expected);
    }
}

#[tokio::test]
async fn a_file_of_variables_must_lie_outside_the_workspace() {
    let workspace = tempfile::tempdir().unwrap();
    let variables = workspace.path().join(".env");
    std::fs::write(&variables, "A=b").unwrap();
    let server = read(&with(json!({"command": "true"}), &json!({"envFile": variables})));
    let refused = server.unwrap().remove(0).outside(workspace.path()).connect().await;
    assert_has(&refused.unwrap_err().to_string(), &["`envFile`"]);
}
