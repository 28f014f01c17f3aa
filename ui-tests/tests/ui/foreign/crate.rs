//! A crate whose one dependency is `zeitlich`, under the name `durable`.

/// Every macro, with all that it takes, written as a user would.
pub mod usual {
    use std::time::Duration;

    use durable::prelude::*;
    use durable::schemars::JsonSchema;
    use durable::serde::{Deserialize, Serialize};

    /// What a tester finds.
    #[derive(Debug, Default, Deserialize, JsonSchema, Serialize)]
    #[serde(crate = "durable::serde")]
    #[schemars(crate = "durable::schemars")]
    pub struct Report {
        failures: Vec<String>,
    }

    /// A provider.
    #[sandbox_provider(caps = [pause], features = [files, exec], id = "the-lab")]
    #[derive(Clone, Copy, Debug)]
    pub struct Lab;

    impl SandboxProvider for Lab {
        async fn create(&self, request: &SandboxRequest) -> Result<Sandbox, SandboxError> {
            Ok(Sandbox::new(request.key.as_str()))
        }

        async fn get(&self, id: &SandboxId) -> Result<Sandbox, SandboxError> {
            Ok(Sandbox::new(id.clone()))
        }

        async fn destroy(&self, _: &SandboxId) -> Result<(), SandboxError> {
            Ok(())
        }
    }

    impl Pause for Lab {
        async fn pause(&self, _: &SandboxId, _: Option<Duration>) -> Result<(), SandboxError> {
            Ok(())
        }
    }

    /// Measures a file.
    #[tool(idempotent, name = "Measure", timeout = Duration::from_secs(5))]
    async fn measure(
        /// Its path.
        path: String,
        files: &Files,
        _call: &CallContext,
    ) -> Result<usize, ToolError> {
        Ok(files.read(&path).await?.len())
    }

    /// Notes a failure.
    #[tool]
    fn note(failure: String, report: &mut State<Report>) {
        report.failures.push(failure.trim().to_owned());
    }

    /// Does nothing.
        #[tool(former_names = ["sleep"])]
    pub const fn rest() {}

    /// Asks the application.
    #[tool(by_caller)]
    fn locate(customer: &Context<String>) -> Result<(), &'static str> {
        if customer.is_empty() { Err("nobody is signed in") } else { Ok(()) }
    }

    impl From<Vec<String>> for Report {
        fn from(failures: Vec<String>) -> Self {
            Self { failures }
        }
    }


    subagent! {
        /// Runs the tests.
        pub Tester {
            system: |run| format!("You are {}.", run.agent()),
            tools: [measure, note],
            subagents: [Tester],
            sandbox: inherit,
            state: Report,
            output: Report,
            thread: fork,
            from_parent: true,
            timeout: Duration::from_secs(5),
        }
    }

    agent! {
        /// Writes code.
        pub Coder {
            system: "You write code.",
            name: "coder",
            model: "large",
            tools: [measure, rest, #[cfg(false)] missing],
            subagents: [Tester],
            sandbox: Lab { mode: continue, shutdown: pause },
                        max_turns: 5,
        }

        /// Takes a report.
        pub Reviewer {
            system: async |run, call| Ok(format!("{} {}", run.agent(), call.namespace())),
            tools: [locate, note],
            context: String,
            input: Report,
            state: Report,
            state_name: "report",
            former_states: [Vec<String>],
            former_names: ["Critic"],
            skills: Skills::new([]),
            sandbox: Lab,
            hands_over_to: [Coder],
        }

    }

    /// Measures files.
    ///
    /// # Errors
    ///
    /// If one is missing.
    #[workflow(sandbox = Lab, signals = [stop: bool])]
    pub async fn survey(flow: &Flow, paths: Vec<String>) -> Result<Vec<usize>, FlowError> {
        let _report = flow.agent::<Coder>("code", "Go.").await?;
        flow.all(2, paths.into_iter().map(|path| flow.call(path.clone(), measure::with(path)))).await
    }
}

/// Every macro where no name means what it usually does.
#[no_implicit_prelude]
#[forbid(non_camel_case_types, non_snake_case, non_upper_case_globals, unsafe_code)]
pub mod bare {
    macro_rules! shadow {
        ($($name:ident)*) => {$(
            #[doc = "Not the usual one."]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            pub struct $name;
        )*};
    }
    shadow!(Box Default Err Future None Ok Option Pin Result Send Some String Tool Vec);

    /// Not the usual one.
    pub mod core {}
    /// Not the usual one.
    pub mod std {}
    /// Not the usual one.
    pub mod durable {}

    /// A provider.
    #[::durable::sandbox_provider(caps = [])]
    #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
    pub struct Lab;

    type Answer<T> = ::core::result::Result<T, ::durable::sandbox::SandboxError>;

    impl ::durable::sandbox::SandboxProvider for Lab {
        async fn create(
            &self,
            request: &::durable::sandbox::SandboxRequest,
        ) -> Answer<::durable::sandbox::Sandbox> {
            Answer::Ok(::durable::sandbox::Sandbox::new(request.key.as_str()))
        }

        async fn get(&self, _: &::durable::SandboxId) -> Answer<::durable::sandbox::Sandbox> {
            Answer::Ok(::durable::sandbox::Sandbox::new("only"))
        }

        async fn destroy(&self, _: &::durable::SandboxId) -> Answer<()> {
            Answer::Ok(())
        }
    }

    /// A slot.
    #[::durable::sandbox_slot(caps = [fork])]
    #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
    pub struct Anywhere;

    /// Counts bytes.
    #[::durable::tool]
    async fn count(
        #[doc = ::core::concat!("A ", "path.")] path: ::std::string::String,
        files: &::durable::sandbox::Files,
        total: &mut ::durable::tool::State<usize>,
    ) -> Answer<usize> {
        total.0 = files.read(&path).await?.len();
        Answer::Ok(total.0)
    }

    #[::durable::workflow(sandbox = Lab)]
    async fn wait(
        flow: &::durable::workflow::Flow,
        name: ::std::string::String,
    ) -> ::core::result::Result<u8, ::durable::prelude::FlowError> {
        flow.signal::<u8>("go").named(name).await
    }

    ::durable::subagent! {
        /// Counts.
        pub Counter {
            system: |_| "You count.",
            tools: [count],
            state: usize,
            sandbox: Anywhere { source: inherit, continuation: fork },
        }
    }

    ::durable::agent! {
        /// Leads.
        pub Lead { system: "You lead.", subagents: [Counter], sandbox: Anywhere }

        /// Greets.
        pub Greeter {
            system: async |_| "You greet.",
            context: usize,
            input: usize,
            sandbox: Anywhere,
            hands_over_to: [Lead],
        }

    }
}

/// Every macro through a crate that passes the library on.
pub mod passed_on {
    pub use durable as library;

    macro_rules! declare {
        () => {
            /// A slot.
            #[durable::sandbox_slot(caps = [], crate = $crate::passed_on::library)]
            #[derive(Clone, Copy, Debug)]
            pub struct Anywhere;

            /// Echoes.
            #[durable::tool(crate = $crate::passed_on::library)]
            const fn echo(number: u8) -> u8 {
                number
            }

            durable::subagent! {
                /// Echoes.
                pub Echo { crate: $crate::passed_on::library, system: "", tools: [echo] }
            }

            durable::agent! {
                /// Leads.
                pub Lead {
                    crate: $crate::passed_on::library,
                    system: "",
                    subagents: [Echo],
                    sandbox: Anywhere,
                }
            }
        };
    }
    declare!();
}
