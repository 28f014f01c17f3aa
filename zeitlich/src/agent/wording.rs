//! Builds error messages at compile time.

use std::fmt;

use crate::sandbox::Capabilities;

/// What is wrong with a declaration, in the user's words.
#[derive(Clone, Copy)]
pub struct Mistake {
    bytes: [u8; 1024],
    len: usize,
}

impl Mistake {
    pub(super) const fn new(parts: &[&str]) -> Self {
        let mut mistake = Self { bytes: [0; 1024], len: 0 };
        mistake.push(parts);
        mistake
    }

    /// Adds to the text. A part that does not fit is left out whole, so the text stays UTF-8.
    pub(super) const fn push(&mut self, mut parts: &[&str]) {
        while let [part, rest @ ..] = parts {
            let (_, free) = self.bytes.split_at_mut(self.len);
            if let Some((place, _)) = free.split_at_mut_checked(part.len()) {
                place.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
    }

    pub(super) const fn push_capabilities(&mut self, set: Capabilities) {
        let mut members = Capabilities::MEMBERS;
        let mut separator = "";
        while let [(member, name), rest @ ..] = members {
            if set.contains(*member) {
                self.push(&[separator, name]);
                separator = ", ";
            }
            members = rest;
        }
    }

    /// The message.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => "",
        }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
