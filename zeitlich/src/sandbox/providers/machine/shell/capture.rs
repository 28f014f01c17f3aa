use std::collections::VecDeque;

use crate::util::text::join_ends;

/// How many bytes are kept of each end of a stream.
const KEPT_AT_EACH_END: usize = 512 << 10;

/// The two ends of a command's output, in bounded memory.
#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Capture {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT_AT_EACH_END);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    pub(super) fn text(&self) -> String {
        let tail = Vec::from(self.tail.clone());
        if self.left_out == 0 {
            return String::from_utf8_lossy(&[&self.head[..], &tail].concat()).into_owned();
        }
        let head = String::from_utf8_lossy(&self.head);
        let tail = String::from_utf8_lossy(&tail);
        join_ends(&head, self.left_out, &tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_do_not_depend_on_how_the_bytes_arrive() {
        let mut random = fastrand::Rng::with_seed(1);
        let all: String = (0..3 * KEPT_AT_EACH_END).map(|_| random.alphanumeric()).collect();
        for length in [
            0,
            1,
            KEPT_AT_EACH_END,
            KEPT_AT_EACH_END + 1,
            2 * KEPT_AT_EACH_END,
            2 * KEPT_AT_EACH_END + 1,
            3 * KEPT_AT_EACH_END,
        ] {
            let text = &all[..length];
            let mut capture = Capture::default();
            for it in text.as_bytes().chunks(random.usize(1000..2 * KEPT_AT_EACH_END)) {
                capture.push(it);
            }
            assert!(
                capture.text() == crate::util::text::keep_ends(text, 2 * KEPT_AT_EACH_END),
                "{length} bytes"
            );
        }
    }
}
