//! Registers with the SDK the workflows and activities whose names are only known at run time.
//!
//! It asks for a name through a function without arguments, at the moment of registering, so the
//! name waits for it in a thread-local.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, LocalBoxFuture, ready};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_sdk::activities::{
    ActivityContext, ActivityDefinitions, ActivityError, ActivityImplementer, ExecutableActivity,
};
use temporalio_sdk::workflow_interceptors::WorkflowOutputValue;
use temporalio_sdk::workflows::{
    WorkflowDefinitionDescriptor, WorkflowError, WorkflowImplementation,
};
use temporalio_sdk::{WorkflowContext, WorkflowContextView, WorkflowTermination};

use super::activity::Activities;
use super::commands::Signals;
use super::named::Named;
use super::protocol::{self, ActivityInput, ActivityOutput};
use super::workflow;

thread_local!(static NAME: RefCell<String> = const { RefCell::new(String::new()) });

/// Runs a registration under `name`.
pub(super) fn named<T>(name: &str, register: impl FnOnce() -> T) -> T {
    NAME.set(name.to_owned());
    register()
}

impl ActivityImplementer for Activities {
    fn register_all(self: Arc<Self>, _: &mut ActivityDefinitions) {}
}

impl ExecutableActivity for Named {
    type Implementer = Activities;
    const REQUIRES_INSTANCE: bool = true;

    fn definition() -> Self {
        Self(NAME.with_borrow(Clone::clone))
    }

    fn execute(
        activities: Option<Arc<Activities>>,
        context: ActivityContext,
        input: ActivityInput,
    ) -> BoxFuture<'static, Result<ActivityOutput, ActivityError>> {
        match activities {
            Some(activities) => activities.execute(context, input).boxed(),
            None => ready(Err(std::io::Error::other("the activity has no worker").into())).boxed(),
        }
    }
}

type Output = Box<dyn WorkflowOutputValue>;

impl WorkflowImplementation for Signals {
    type Run = Named;
    const HAS_INIT: bool = false;
    const INIT_TAKES_INPUT: bool = false;

    fn name() -> &'static str {
        "zeitlich"
    }

    fn definition() -> WorkflowDefinitionDescriptor {
        WorkflowDefinitionDescriptor {
            workflow_type: NAME.with_borrow(Clone::clone),
            has_init: false,
            init_takes_input: false,
            signals: vec![protocol::RESUME.to_owned()],
            queries: Vec::new(),
            updates: Vec::new(),
        }
    }

    fn init(_: WorkflowContextView, _: Option<RawValue>) -> Self {
        Self::default()
    }

    fn run(
        context: WorkflowContext<Self>,
        input: Option<RawValue>,
    ) -> LocalBoxFuture<'static, Result<Output, WorkflowTermination>> {
        let input = input.and_then(|input| input.payloads.into_iter().next());
        let input = input.map(|payload| payload.data).unwrap_or_default();
        async move { Ok(Box::new(workflow::run(&context, &input).await?) as Output) }.boxed_local()
    }

    fn decode_signal_input(
        name: &str,
        _: Payloads,
        _: &PayloadConverter,
    ) -> Result<Option<Box<dyn Any>>, WorkflowError> {
        Ok((name == protocol::RESUME).then(|| Box::new(()) as _))
    }

    fn dispatch_signal(
        context: WorkflowContext<Self>,
        _: &str,
        _: Box<dyn Any>,
    ) -> LocalBoxFuture<'static, Result<(), WorkflowError>> {
        context.state_mut(|signals| signals.resume = true);
        ready(Ok(())).boxed_local()
    }

    fn dispatch_query(
        &self,
        _: WorkflowContextView,
        name: &str,
        _: Box<dyn Any>,
    ) -> Result<Output, WorkflowError> {
        Err(unknown(name))
    }

    fn dispatch_update(
        _: WorkflowContext<Self>,
        name: &str,
        _: Box<dyn Any>,
    ) -> LocalBoxFuture<'static, Result<Output, WorkflowError>> {
        ready(Err(unknown(name))).boxed_local()
    }

    fn validate_update(
        &self,
        _: WorkflowContextView,
        name: &str,
        _: Box<dyn Any>,
    ) -> Result<(), WorkflowError> {
        Err(unknown(name))
    }
}

fn unknown(name: &str) -> WorkflowError {
    WorkflowError::Execution(format!("the workflow has no handler `{name}`").into())
}
