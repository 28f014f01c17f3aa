//! The operations on what namespaces have spent.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::{Batch, Keys, RedisStore};
use crate::store::{Commit, Result};
use crate::types::{Day, Spending, Usage};

pub(super) fn add(batch: &mut Batch<'_>, keys: &Keys, commit: &Commit, model: &str, usage: &Usage) {
    let Day(day) = Day::of(commit.at);
    batch.add(("ZADD", keys.spending_days(), day, day));
    for (name, count) in Usage::COUNTS.iter().zip(usage.counts()).filter(|(_, count)| *count > 0) {
        batch.add(("HINCRBY", keys.spending(day), format!("{name}:{model}"), count));
    }
}

impl RedisStore {
    pub(super) async fn read_spending(
        &self,
        namespace: &str,
        days: RangeInclusive<Day>,
    ) -> Result<Vec<Spending>> {
        let keys = self.keys(namespace);
        let range = ("ZRANGEBYSCORE", keys.spending_days(), days.start().0, days.end().0);
        let (days,): (Vec<i64>,) = self.batch(&keys).add(range).read().await?;
        let mut batch = self.batch(&keys);
        for day in &days {
            batch.add(("HGETALL", keys.spending(*day)));
        }
        let (hashes, mut all): (Vec<HashMap<String, u64>>, _) = (batch.read().await?, Vec::new());
        for (day, hash) in days.into_iter().zip(hashes) {
            for model in
                BTreeSet::from_iter(hash.keys().filter_map(|it| Some(it.split_once(':')?.1)))
            {
                let count =
                    |name| hash.get(&format!("{name}:{model}")).copied().unwrap_or_default();
                all.push(Spending::new(Day(day), model.to_owned(), Usage::COUNTS.map(count)));
            }
        }
        Ok(all)
    }
}
