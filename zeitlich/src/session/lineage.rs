//! Which commits a session follows from. It is a stored format.
//!
//! A fence cannot tell that: a store that has gone back in time may pass a fence again by another
//! path. But a writer never commits to a session that lacks its own last commit, so its newest
//! commit stands for all of its earlier ones.

use serde::{Deserialize, Serialize};

/// A random number of one worker, for as long as that remembers the run.
pub(crate) type WriterId = u32;

/// Writers, each with the fence that its newest commit named. The oldest comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lineage(Vec<(WriterId, i64)>);

impl Lineage {
    const IN_A_SESSION: usize = 32;
    /// Every activity's input has this many at most.
    const SEEN: usize = 8;

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add_commit(&mut self, writer: WriterId, fence: i64) {
        self.insert(writer, fence, Self::IN_A_SESSION);
    }

    /// The last commit, which stands for all before it.
    pub(crate) fn newest(&self) -> Self {
        Self(self.0.last().copied().into_iter().collect())
    }

    /// Adds to the commits that somebody has seen.
    pub(crate) fn see(&mut self, other: &Self) {
        for (writer, fence) in &other.0 {
            self.insert(*writer, *fence, Self::SEEN);
        }
    }

    /// Whether a session with this lineage has all the commits that were `seen`.
    pub(crate) fn includes(&self, seen: &Self) -> bool {
        let forgotten_before = self.0.first().filter(|_| self.0.len() >= Self::IN_A_SESSION);
        seen.0.iter().all(|(writer, fence)| match self.fence_of(*writer) {
            Some(newest) => newest >= *fence,
            None => forgotten_before.is_some_and(|(_, oldest)| fence < oldest),
        })
    }

    fn fence_of(&self, writer: WriterId) -> Option<i64> {
        self.0.iter().find(|(known, _)| *known == writer).map(|(_, fence)| *fence)
    }

    fn insert(&mut self, writer: WriterId, fence: i64, most: usize) {
        if self.fence_of(writer).is_none_or(|known| known < fence) {
            self.0.retain(|(known, _)| *known != writer);
            self.0.insert(self.0.partition_point(|(_, it)| *it <= fence), (writer, fence));
            self.0.drain(..self.0.len().saturating_sub(most));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Every state that follows `from` as these writers commit, each with its fence.
    fn path(
        random: &mut fastrand::Rng,
        from: (Lineage, i64),
        writers: Range<WriterId>,
        commits: usize,
    ) -> Vec<(Lineage, i64)> {
        let next = |(lineage, fence): &(Lineage, i64)| {
            let mut lineage = lineage.clone();
            lineage.add_commit(random.u32(writers.clone()), *fence);
            Some((lineage, fence + 1))
        };
        std::iter::successors(Some(from), next).take(commits + 1).collect()
    }

    #[test]
    fn a_session_includes_what_came_before_it_and_nothing_of_another_path() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let writers = [1, 3, 100][random.usize(..3)];
            let first = path(&mut random, Default::default(), 0..writers, 150);
            let back_to = random.usize(..150);
            // The writers of the lost commits notice, and so do not commit on the other path.
            let other = path(&mut random, first[back_to].clone(), 1000..1004, 200);
            let mut seen = Lineage::default();
            for (at, (lineage, _)) in first.iter().enumerate() {
                seen.see(&lineage.newest());
                assert!(first[at..].iter().all(|(later, _)| later.includes(&seen)), "{seed}");
                assert!(first[..at].iter().all(|(earlier, _)| !earlier.includes(&seen)), "{seed}");
                let (moved_on, _) = &other[random.usize(..other.len())];
                assert_eq!(moved_on.includes(&seen), at <= back_to, "{seed}");
            }
        }
    }
}
