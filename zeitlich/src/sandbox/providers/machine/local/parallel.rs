//! Spreading blocking work over the cores.

use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex};
use std::{io, thread};

use crate::util::sync::lock;

/// More threads than this only contend for the file system's locks.
const MOST_THREADS: usize = 8;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |it| it.get().min(MOST_THREADS)));

/// What `work` makes of each item, in their order. After an error no further item is begun.
pub(super) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let items = Vec::from_iter(items);
    let helpers = items.len().min(*THREADS).saturating_sub(1);
    let queue = Mutex::new(VecDeque::from_iter(items.into_iter().enumerate()));
    let done = Mutex::new(Vec::new());
    let next = || lock(&queue).pop_front();
    let drain = || {
        while let Some((at, item)) = next() {
            let result = work(item);
            if result.is_err() {
                lock(&queue).clear();
            }
            lock(&done).push((at, result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..helpers {
            // Without a helper it only takes longer.
            _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
