//! Comparing names at compile time.

/// The longest name, and one more for the empty start.
const ROW: usize = 65;

/// `==`, which is not yet `const`.
pub(super) const fn same(one: &str, other: &str) -> bool {
    let mut one = one.as_bytes();
    let mut other = other.as_bytes();
    if one.len() != other.len() {
        return false;
    }
    while let ([a, one_rest @ ..], [b, other_rest @ ..]) = (one, other) {
        if *a != *b {
            return false;
        }
        one = one_rest;
        other = other_rest;
    }
    true
}

/// Tells most names apart in one step. The compiler interprets [`same`] slowly, for each pair of
/// tools of each agent.
pub(super) const fn checksum(name: &str) -> u32 {
    let (mut bytes, mut sum) = (name.as_bytes(), 0_u32);
    while let [byte, rest @ ..] = bytes {
        (bytes, sum) = (rest, sum.rotate_left(5) ^ *byte as u32);
    }
    sum
}

/// Whether `typed` is `name` in another case, with a slip or, if it is long, with two.
pub(super) const fn is_slip_of(typed: &str, name: &str) -> bool {
    let allowed = if name.len() < 9 { 1 } else { 2 };
    name.len() < ROW && distance(typed.as_bytes(), name.as_bytes()) <= allowed
}

/// How many letters must be added, dropped, replaced or swapped with the next.
const fn distance(typed: &[u8], name: &[u8]) -> usize {
    let (mut before, mut last, mut row) = ([0; ROW], [0; ROW], [0; ROW]);
    let mut i = 0;
    while i <= typed.len() {
        let mut j = 0;
        while j <= name.len() {
            row[j] = if i == 0 || j == 0 {
                i + j
            } else {
                let replaced = last[j - 1] + !alike(typed[i - 1], name[j - 1]) as usize;
                min(replaced, min(last[j], row[j - 1]) + 1)
            };
            if i > 1
                && j > 1
                && alike(typed[i - 1], name[j - 2])
                && alike(typed[i - 2], name[j - 1])
            {
                row[j] = min(row[j], before[j - 2] + 1);
            }
            j += 1;
        }
        (before, last) = (last, row);
        i += 1;
    }
    last[name.len()]
}

const fn alike(one: u8, other: u8) -> bool {
    one.eq_ignore_ascii_case(&other)
}

const fn min(one: usize, other: usize) -> usize {
    if one < other { one } else { other }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slip_is_near() {
        for typed in ["refnud", "Refund", "refunds", "refnd", "refend"] {
            assert!(is_slip_of(typed, "refund"), "{typed}");
        }
        for typed in ["", "fund", "refund_all", "prefer"] {
            assert!(!is_slip_of(typed, "refund"), "{typed}");
        }
        assert!(is_slip_of("lookuporder", "look_up_order"));
    }
}
