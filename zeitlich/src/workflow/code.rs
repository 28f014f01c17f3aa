//! Making [`Code`] of a workflow's function.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Flow;
use super::step::fits;
use crate::agent::code::Code;
use crate::agent::output::OutputFormat;
use crate::tool::call::StepValue;
use crate::types::{FailureKind, FlowError};
use crate::util::lossless;

/// A type that a workflow can return: any that has `Serialize`, `Deserialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "a workflow cannot return `{Self}`",
    label = "needs `Serialize`, `Deserialize` and `JsonSchema`",
    note = "add `#[derive(Serialize, Deserialize, JsonSchema)]` to the type"
)]
pub trait WorkflowOutput: Serialize + DeserializeOwned + JsonSchema + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> WorkflowOutput for T {}

/// A workflow's function, with its future boxed.
pub type Function<I, O> = for<'a> fn(&'a Flow, I) -> BoxFuture<'a, Result<O, FlowError>>;

impl Code {
    /// The code of a function that takes no signal.
    pub fn new<I: DeserializeOwned + Send + 'static, O: WorkflowOutput>(
        function: Function<I, O>,
    ) -> Self {
        let start = move |ledger, run, input: &_| {
            let (flow, input) = (Flow { ledger, run }, lossless::parse(input)?);
            let running = async move {
                let json = lossless::write(&function(&flow, input).await?);
                Ok(json.map(|json| json.to_string()).unwrap_or_else(|why| {
                    let why = format_args!("the workflow's output cannot be stored: {why}");
                    flow.ledger.refuse(FailureKind::Program, why);
                    String::new()
                }))
            };
            Ok(running.boxed())
        };
        Self {
            start: Box::new(start),
            output: OutputFormat::of::<O>,
            signals: Vec::new(),
            takes_other_signals: false,
        }
    }

    /// Adds a signal whose value must be a `T`.
    #[must_use]
    pub fn signal<T: StepValue>(mut self, name: &'static str) -> Self {
        self.signals.push((name, Some(fits::<T>)));
        self
    }

    /// Adds a signal whose type only the running code knows.
    #[must_use]
    pub fn untyped_signal(mut self, name: &'static str) -> Self {
        self.signals.push((name, None));
        self
    }

    /// Has it take signals of any other name too.
    #[must_use]
    pub fn other_signals(self) -> Self {
        Self { takes_other_signals: true, ..self }
    }
}
