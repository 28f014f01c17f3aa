/// The setters that every client has, for a type with a [`Client`](super::Client) in `client`.
/// The type adds `max_tokens` and `effort`, whose fields each service names in its own way.
macro_rules! shared_setters {
    () => {
        shared_setters!(transport);

        /// Sets a field of every request's body, such as `temperature`. `null` removes it. Dots
        /// lead into objects, as in `reasoning.effort`.
        ///
        /// The model, the thread, the tools and `stream` are the client's to write. Setting one of
        /// them makes requests fail with a configuration error.
        #[must_use]
        pub fn body_field(
            mut self,
            name: impl AsRef<str>,
            value: impl Into<serde_json::Value>,
        ) -> Self {
            self.client.settings_mut().fields.set(name.as_ref(), value.into());
            self
        }

        pub(super) fn apply(mut self, settings: &crate::model::ModelSettings) -> Self {
            if let Some(tokens) = settings.max_tokens {
                self = self.max_tokens(tokens);
            }
            if let Some(effort) = settings.effort {
                self = self.effort(effort);
            }
            if let Some(tokens) = settings.context_window {
                self = self.context_window(tokens);
            }
            for (name, value) in &settings.body_fields {
                self = self.body_field(name, value.clone());
            }
            self.web_search(settings.web_search).long_caching(settings.long_caching)
        }

        /// Sets whether the model may use its service's web search, which costs extra. Off unless
        /// set. The searches run at the service, so no hook or approval sees them.
        #[must_use]
        pub fn web_search(mut self, on: bool) -> Self {
            self.client.settings_mut().web_search = on;
            self
        }

        /// Sets whether requests ask for the tools, the system prompt and the thread to be cached.
        /// Unless set, it is on for the models that are known to gain from asking.
        #[must_use]
        pub fn prompt_caching(mut self, on: bool) -> Self {
            self.client.settings_mut().caching = Some(on);
            self
        }

        /// Sets whether requests ask for the prompt cache's longer lifetime, where the service has
        /// one. Off unless set, since writing to the cache then costs more.
        #[must_use]
        pub fn long_caching(mut self, on: bool) -> Self {
            self.client.settings_mut().long_caching = on;
            self
        }

        /// Sets the form in which the schemas of tools are sent.
        #[must_use]
        pub fn schema_style(mut self, style: crate::model::SchemaStyle) -> Self {
            self.client.settings_mut().schema_style = style;
            self
        }
    };
    (transport) => {
        /// Sends requests to another address. A query in it is kept.
        #[must_use]
        pub fn base_url(mut self, url: impl Into<String>) -> Self {
            self.client.settings_mut().base_url = url.into();
            self
        }

        /// Sets what stands before the colon in the model's [name](crate::model::Model::name).
        ///
        /// Signatures go back only to the name that wrote them, so two servers or accounts with the
        /// same model need different ones.
        #[must_use]
        pub fn service_name(mut self, name: impl Into<String>) -> Self {
            self.client.set_service_name(name.into());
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

        /// Sends the bare key in this header, such as `x-api-key`.
        #[must_use]
        pub fn key_header(mut self, name: impl Into<String>) -> Self {
            self.client.settings_mut().key_header = Some(name.into());
            self
        }

        /// Gets a token for each request, in place of the key. It is sent as a bearer's, unless
        /// [`key_header`](Self::key_header) is called after this.
        #[must_use]
        pub fn token_source(mut self, source: crate::model::TokenSource) -> Self {
            let settings = self.client.settings_mut();
            (settings.key, settings.key_header) = (String::new(), None);
            settings.token = Some(source);
            self
        }

        /// Says how many tokens of input the model takes, so that a thread is compacted in time.
        /// Unless set, that is known only from the names of Claude, GPT and Gemini.
        #[must_use]
        pub fn context_window(mut self, tokens: u64) -> Self {
            self.client.settings_mut().context_window = Some(tokens);
            self
        }

        /// Sets how long the service may stay silent before an attempt is given up. Ten minutes
        /// unless set. A stream of nothing but keep-alives gets three times as long, or five times
        /// while the service says that the model thinks.
        #[must_use]
        pub fn idle_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.client.settings_mut().idle_timeout = timeout;
            self
        }
    };
}

pub(crate) use shared_setters;
