//! What a server says of itself, and whether the store can live on it.

use crate::types::StoreErrorKind::{self, Configuration, Unavailable};

/// The first version with `ZRANDMEMBER`, and with exclusive ranges of streams.
const OLDEST_VERSION: (u32, u32) = (6, 2);

/// The reply to `INFO`. A service may leave out any field.
pub(super) struct ServerInfo(pub(super) String);

impl ServerInfo {
    fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }

    pub(super) fn is_cluster(&self) -> bool {
        self.field("cluster_enabled") == Some("1")
    }

    /// Why the store must not use it, as the end of a sentence about the server.
    pub(super) fn problem(&self, accept_data_loss: bool) -> Option<(StoreErrorKind, String)> {
        if let Some(version) = self.field("redis_version").filter(|it| is_too_old(it)) {
            let (major, minor) = OLDEST_VERSION;
            let problem =
                format!("has the version {version}; upgrade it to {major}.{minor} or later");
            return Some((Configuration, problem));
        }
        // While it reads its log, a server says that it has none.
        if self.field("loading") == Some("1") {
            return Some((Unavailable, "is still loading its data; try again shortly".to_owned()));
        }
        let (risks, fixes): (Vec<_>, Vec<_>) = self.risks().into_iter().unzip();
        if risks.is_empty() || accept_data_loss {
            return None;
        }
        let problem = format!(
            "{}; set {}, or accept the loss with `Redis::accept_data_loss` or --accept-data-loss",
            risks.join(", and "),
            fixes.join(", and ")
        );
        Some((Configuration, problem))
    }

    /// Each way in which it loses data, with the settings that mend it.
    fn risks(&self) -> Vec<(&'static str, &'static str)> {
        let mut risks = Vec::new();
        if self.field("aof_enabled") == Some("0") {
            risks.push((
                "keeps no log, so it forgets finished steps in a crash",
                "`appendonly yes` with `appendfsync always`",
            ));
        }
        if self.field("maxmemory").is_some_and(|bytes| bytes != "0")
            && self.field("maxmemory_policy").is_some_and(|policy| policy != "noeviction")
        {
            risks.push(("evicts keys when it is full", "`maxmemory-policy noeviction`"));
        }
        risks
    }
}

fn is_too_old(version: &str) -> bool {
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|version| version < OLDEST_VERSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_server_admits_is_held_against_it() {
        for (info, accept_data_loss, expected) in [
            ("", false, None),
            ("redis_version:10.0.1\r\nmaxmemory_policy:volatile-lru\r\n", false, None),
            ("redis_version:6.2.0\r\nmaxmemory:0\r\nmaxmemory_policy:allkeys-lru", false, None),
            ("redis_version:6.0.16\r\n", true, Some((Configuration, "6.0.16; upgrade it to 6.2"))),
            ("loading:1\r\naof_enabled:0\r\n", false, Some((Unavailable, "loading"))),
        ] {
            match (ServerInfo(info.to_owned()).problem(accept_data_loss), expected) {
                (None, None) => {}
                (Some((kind, text)), Some((wanted, part)))
                    if kind == wanted && text.contains(part) => {}
                (found, _) => panic!("{info:?} gave {found:?}"),
            }
        }
    }
}
