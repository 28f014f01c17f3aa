//! The ticks of schedules.

use super::Subject;
use crate::util::time::time;

on_every_store!(of_those_who_read_one_tick_one_moves_it_on);

async fn of_those_who_read_one_tick_one_moves_it_on(it: Subject) {
    let (store, key, other) = (&it.store, it.key("daily"), it.key("weekly"));
    assert_eq!(store.last_tick(&key).await.unwrap(), None);
    for (from, to) in [(None, time(1001)), (Some(time(1001)), time(2000))] {
        let swaps = tokio::join!(store.swap_tick(&key, from, to), store.swap_tick(&key, from, to));
        assert_ne!(swaps.0.unwrap(), swaps.1.unwrap());
        assert_eq!(store.last_tick(&key).await.unwrap(), Some(to));
    }
    assert_eq!(store.last_tick(&other).await.unwrap(), None);
}
