//! Files that people write.

use zeitlich::skill::{Skill, Skills};
use zeitlich_tests::Fuzzer;

#[test]
fn a_skill_that_is_read_is_valid() {
    let valid = "---\nname: tea\ndescription: Use when: it rains,\n  or snows\nlicense: >\n  MIT\n\
        allowed-tools: Bash(git add:*), Read\ncompatibility: [kettle, 'cup']\n\
        metadata:\n  by: &a {team: [a, \"b\"]}\n  again: *a\n---\nBoil.\n";
    let mut accepted = 0;
    for mut fuzzer in Fuzzer::rounds(1000) {
        match Skill::parse(&fuzzer.text(valid)) {
            Ok(skill) => accepted += Skills::new([skill]).unwrap().iter().len(),
            Err(error) => assert!(error.to_string().len() < 20_000, "{error}"),
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[cfg(feature = "mcp")]
#[test]
fn an_mcp_file_is_read_or_refused_without_its_keys() {
    let valid = serde_json::json!({"mcpServers": {
        "a": {"command": "./run", "args": ["-p", 80, "${PATH}"], "cwd": "x", "env": {"KEY": "top-secret"}},
        "b": {"url": "http://127.0.0.1:${NO_SUCH_PORT:-1}/mcp", "headers": {"key": "top-secret"},
              "type": "http", "only": ["t"], "idempotent": ["t"], "prefix": "b_", "disabled": false},
    }});
    let (file, mut accepted) = (tempfile::NamedTempFile::new().unwrap(), 0);
    let read = |bytes: Vec<u8>| {
        std::fs::write(&file, bytes).unwrap();
        zeitlich::mcp::McpServer::from_file(&file)
    };
    for mut fuzzer in Fuzzer::rounds(500) {
        // Damage to the text can turn a key into a server's name, which is quoted.
        accepted += usize::from(read(fuzzer.bytes(valid.to_string())).is_ok());
        match read(fuzzer.json(&valid).to_string().into()) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(!error.to_string().contains("top-secret"), "{error}"),
        }
    }
    assert!(accepted > 100, "{accepted}");
}
