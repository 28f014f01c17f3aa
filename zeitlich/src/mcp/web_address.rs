//! Addresses that a server names, for a person to open or for a token to be sent to.

use std::net::IpAddr;

use reqwest::Url;

const MAX_BYTES: usize = 8192;

/// The address in its plain ASCII form, if it is `https`, or `http` on this machine.
///
/// A user name is refused, since `https://bank.example@other.example` misleads.
pub(super) fn checked(address: &str) -> Option<Url> {
    let url = Url::parse(address).ok().filter(|url| url.as_str().len() <= MAX_BYTES)?;
    let is_safe = url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url);
    (is_safe && url.username().is_empty() && url.password().is_none()).then_some(url)
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_web_addresses_pass() {
        for refused in
            ["javascript:alert(1)", "file:///a", "http://a.example", "https://a@b.example"]
        {
            assert_eq!(checked(refused), None);
        }
        assert!(checked("http://[::1]:1/").is_some());
        let shown = checked("https://bücher.example/\u{1b}[2J a").unwrap();
        assert_eq!(shown.as_str(), "https://xn--bcher-kva.example/%1B[2J%20a");
    }
}
