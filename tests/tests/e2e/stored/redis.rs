//! A namespace's keys as a file, in the form of Redis's `DUMP`, which later servers read too.

use std::process::Command;

use zeitlich_tests::World;

use super::output;

const FILE: &str = "redis.json";

fn redis(world: &World, script: &str, more: &str) -> Vec<u8> {
    let prefix = format!("{{zeitlich:{}}}:", world.name);
    let mut command = Command::new("redis-cli");
    command.args(["-e", "-u", &world.redis_url(), "--eval"]);
    command
        .arg(format!("{}/tools/redis/{script}", env!("CARGO_MANIFEST_DIR")))
        .args([",", &prefix, more]);
    output(&mut command)
}

pub fn dump(world: &World) {
    std::fs::write(world.path(FILE), redis(world, "dump-keys.lua", "")).unwrap();
}

pub fn restore(world: &World) {
    let mut keys: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(world.path(FILE)).unwrap()).unwrap();
    // Once this key is there, any process may migrate the namespace.
    keys.sort_by_key(|key| key["name"] == "format:");
    for key in keys {
        redis(world, "restore-key.lua", &key.to_string());
    }
}

/// The keys that have a time to live, apart from those that are meant to be brief.
pub fn expiring(world: &World) -> Vec<String> {
    let keys: Vec<serde_json::Value> =
        serde_json::from_slice(&redis(world, "dump-keys.lua", "")).unwrap();
    let keys = keys.iter().filter(|key| key["life"] != 0);
    let names = keys.map(|key| key["name"].as_str().unwrap().to_owned());
    names.filter(|name| !name.starts_with("events:") && !name.starts_with("step:")).collect()
}
