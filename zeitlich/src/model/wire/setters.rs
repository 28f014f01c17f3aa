/// The setters that every client has, for a type with a [`Client`](super::Client) in `client`.
macro_rules! shared_setters {
    () => {
        /// Sends requests to another address. A query in it is kept.
        #[must_use]
        pub fn base_url(mut self, url: impl Into<String>) -> Self {
            self.client.settings_mut().base_url = url.into();
            self
        }

        /// Sends a header with every request, in place of any other of that name.
        ///
        /// Its value is kept out of errors and `Debug`, like a key.
        #[must_use]
        pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
            self.client.settings_mut().set_header(name.as_ref(), value.as_ref());
            self
        }

        /// Sends the bare key in this header, such as `x-api-key`, and not as a bearer token.
        #[must_use]
        pub fn key_header(mut self, name: impl Into<String>) -> Self {
            self.client.settings_mut().key_header = Some(name.into());
            self
        }

        /// Adds a field, such as `temperature`, to the body of every request. `null` removes it.
        ///
        /// The model, the thread, the tools and `stream` are the client's to write. Setting one of
        /// them makes requests fail with a configuration error.
        #[must_use]
        pub fn body_field(
            mut self,
            name: impl Into<String>,
            value: impl Into<serde_json::Value>,
        ) -> Self {
            self.client.settings_mut().fields.insert(name.into(), value.into());
            self
        }

        /// Sets how long the service may stay silent before an attempt is given up. Ten minutes
        /// unless set.
        #[must_use]
        pub fn idle_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.client.settings_mut().idle_timeout = timeout;
            self
        }
    };
}

pub(crate) use shared_setters;
