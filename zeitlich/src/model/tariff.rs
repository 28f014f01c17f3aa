//! What decides a model's list price.

/// A model, as a list of prices knows it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "prices"), allow(dead_code))]
pub struct Tariff<'a> {
    pub(crate) model: &'a str,
    /// It tells a service that only speaks another's protocol.
    pub(crate) base_url: Option<&'a str>,
    pub(crate) long_caching: bool,
}

impl<'a> Tariff<'a> {
    pub(crate) fn of(model: &'a str) -> Self {
        Self { model, base_url: None, long_caching: false }
    }
}
