//! The operations on the ticks of schedules.

use std::time::SystemTime;

use super::RedisStore;
use crate::store::{Key, Result};
use crate::util::time::{time, timestamp};

impl RedisStore {
    pub(super) async fn read_tick(&self, schedule: &Key<String>) -> Result<Option<SystemTime>> {
        let keys = self.keys(&schedule.namespace);
        let (tick,): (Option<i64>,) =
            self.batch(&keys).add(("HGET", keys.schedules(), &schedule.id)).read().await?;
        Ok(tick.map(time))
    }

    pub(super) async fn write_tick(
        &self,
        schedule: &Key<String>,
        from: Option<SystemTime>,
        to: SystemTime,
    ) -> Result<bool> {
        let keys = self.keys(&schedule.namespace);
        let (ticks, mut batch) = (keys.schedules(), self.batch(&keys));
        match from {
            Some(from) => batch.expect(&ticks, &schedule.id, timestamp(from)),
            None => batch.expect_none(&ticks, &schedule.id),
        };
        batch.add(("HSET", &ticks, &schedule.id, timestamp(to))).write().await
    }
}
