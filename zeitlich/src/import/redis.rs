//! The package's keys in Redis.

use redis::Cmd;

use super::refusal;
use crate::error::Error;
use crate::store::redis::Connection;

/// A thread's messages and its state. The keys are in different slots, so each is read alone.
pub(super) async fn read(
    url: &str,
    key: &str,
    id: &str,
) -> Result<(Vec<String>, Option<String>), Error> {
    let redis = Connection::open(url).await?;
    let lists = [format!("{key}:thread:{id}"), format!("thread:{id}:{key}")];
    let markers = [format!("{key}:meta:thread:{id}"), format!("thread:{id}:{key}:meta")];
    let state: Option<String> = redis.query(Cmd::get(format!("{key}:state:thread:{id}"))).await?;
    for list in &lists {
        let messages: Vec<String> = redis.query(Cmd::lrange(list, 0, -1)).await?;
        if !messages.is_empty() {
            return Ok((messages, state));
        }
    }
    // An empty thread has no list.
    let mut exists = state.is_some();
    for marker in markers {
        exists |= redis.query::<bool>(Cmd::exists(marker)).await?;
    }
    let [list, _] = lists;
    exists.then_some((Vec::new(), state)).ok_or_else(|| {
        refusal(format!("Redis has no `{list}`; check the id and the key, or import its archive"))
    })
}
