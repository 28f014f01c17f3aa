//! Workflows, activities and signals whose names are only known at run time.

use serde_json::Value;
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_common::{
    ActivityDefinition, HasWorkflowDefinition, SignalDefinition, WorkflowDefinition,
};

use super::protocol::{ActivityInput, ActivityOutput, WorkflowInput};

/// A workflow, an activity or a signal.
#[derive(Clone)]
pub(super) struct Named(pub(super) String);

/// The input of a workflow whose run is in the store.
pub(super) fn stored_input(input: &WorkflowInput) -> RawValue {
    RawValue::from_value(input, &PayloadConverter::default())
}

impl WorkflowDefinition for Named {
    /// Anything at all, since an input that the SDK cannot read would have it retry for ever.
    type Input = RawValue;
    type Output = Value;

    fn name(&self) -> &str {
        &self.0
    }
}

impl HasWorkflowDefinition for Named {
    type Run = Self;
}

impl SignalDefinition for Named {
    type Workflow = Self;
    type Input = ();

    fn name(&self) -> &str {
        &self.0
    }
}

impl ActivityDefinition for Named {
    type Input = ActivityInput;
    type Output = ActivityOutput;

    fn name(&self) -> &str {
        &self.0
    }
}
