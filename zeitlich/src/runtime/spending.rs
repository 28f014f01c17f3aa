//! Reading what a namespace has spent.

use std::ops::{Bound, RangeBounds};
use std::time::{Duration, SystemTime};

use super::Runtime;
use crate::error::Error;
use crate::types::{Day, Spending};

impl Runtime {
    /// What this [namespace](Self::namespace) has spent on each day that `period` touches, by day
    /// and then by model. Deleting and pruning threads changes none of it.
    ///
    /// ```
    /// # async fn invoice(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let days = runtime.namespace("acme").spending(..).await?;
    /// let total: zeitlich::Usage = days.iter().map(|day| day.usage).sum();
    /// println!("{} tokens for {:?} dollars", total.total_tokens(), total.cost_usd());
    /// # Ok(()) }
    /// ```
    pub async fn spending(
        &self,
        period: impl RangeBounds<SystemTime>,
    ) -> Result<Vec<Spending>, Error> {
        let first = match period.start_bound() {
            Bound::Included(time) | Bound::Excluded(time) => Day::of(*time),
            Bound::Unbounded => Day::FIRST,
        };
        let last = match period.end_bound() {
            Bound::Included(time) => Day::of(*time),
            Bound::Excluded(time) => {
                Day::of(time.checked_sub(Duration::from_nanos(1)).unwrap_or(*time))
            }
            Bound::Unbounded => Day::LAST,
        };
        let mut all = self.store.spending(&self.namespace, first..=last).await?;
        all.sort_by(|a, b| (a.day, &a.model).cmp(&(b.day, &b.model)));
        Ok(all)
    }
}
