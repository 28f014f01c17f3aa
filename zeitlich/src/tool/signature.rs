//! Describes and calls a tool function, given its parameters.
//!
//! This is here and not in the expansion, so that it is compiled once and not for each tool.

use std::pin::Pin;

use super::parameter::{Loan, Parameter};
use super::{Arguments, CallContext, Schema, ToolError, ToolOutput, ToolSpec};

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Outcome = Result<ToolOutput, ToolError>;

/// The parameters of a tool function: a list of those that are [`Sent`], and one of the [`Lent`].
///
/// A list is `()`, or a pair of its first parameter and the rest.
#[derive(Debug)]
pub struct Signature<S, L>(pub S, pub L);

impl<S: Sent, L: Lent> Signature<S, L> {
    /// The spec of a tool with these parameters.
    pub fn spec(self, name: &str, description: &str) -> ToolSpec {
        let Self(sent, lent) = self;
        let spec = lent.declare(ToolSpec::new(name, description, sent.declare(Schema::new())));
        spec.checked_by(move |mut arguments| {
            arguments.expect_only(&sent.names())?;
            sent.take(&mut arguments).map(drop)
        })
    }

    /// Fills the parameters, runs `function`, and has `convert` make an output of its result.
    pub fn call<'c, R: 'static>(
        self,
        mut arguments: Arguments,
        context: &'c CallContext,
        function: for<'a> fn(S::Values, &'a mut L::Values) -> Boxed<'a, R>,
        convert: fn(R) -> Outcome,
    ) -> Boxed<'c, Outcome> {
        Box::pin(async move {
            arguments.expect_only(&self.0.names())?;
            let sent = self.0.take(&mut arguments)?;
            let mut lent = self.1.borrow(context)?;
            let output = convert(function(sent, &mut lent).await)?;
            self.1.give_back(lent, context)?;
            Ok(output)
        })
    }
}

/// A list of [`Parameter`]s.
pub trait Sent: Send + Sync + 'static {
    /// Their values, as a list of the same shape.
    type Values: 'static;

    /// Their names.
    fn names(&self) -> Vec<&'static str>;
    /// Adds them to a schema.
    fn declare(&self, schema: Schema) -> Schema;
    /// Takes them out of a call's arguments.
    fn take(&self, arguments: &mut Arguments) -> Result<Self::Values, ToolError>;
}

impl Sent for () {
    type Values = ();

    fn names(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn declare(&self, schema: Schema) -> Schema {
        schema
    }

    fn take(&self, _: &mut Arguments) -> Result<(), ToolError> {
        Ok(())
    }
}

impl<T: 'static, Rest: Sent> Sent for (Parameter<T>, Rest) {
    type Values = (T, Rest::Values);

    fn names(&self) -> Vec<&'static str> {
        [vec![self.0.name], self.1.names()].concat()
    }

    fn declare(&self, schema: Schema) -> Schema {
        self.1.declare(self.0.declare(schema))
    }

    fn take(&self, arguments: &mut Arguments) -> Result<Self::Values, ToolError> {
        Ok((self.0.take(arguments)?, self.1.take(arguments)?))
    }
}

/// A list of [`Loan`]s.
pub trait Lent: Send + 'static {
    /// Their values, as a list of the same shape.
    type Values: Send + 'static;

    /// Adds them to a tool's spec.
    fn declare(&self, spec: ToolSpec) -> ToolSpec;
    /// The values for one call.
    fn borrow(&self, call: &CallContext) -> Result<Self::Values, ToolError>;
    /// Hands the values back after the call.
    fn give_back(&self, values: Self::Values, call: &CallContext) -> Result<(), ToolError>;
}

impl Lent for () {
    type Values = ();

    fn declare(&self, spec: ToolSpec) -> ToolSpec {
        spec
    }

    fn borrow(&self, _: &CallContext) -> Result<(), ToolError> {
        Ok(())
    }

    fn give_back(&self, (): (), _: &CallContext) -> Result<(), ToolError> {
        Ok(())
    }
}

impl<T: Send + 'static, Rest: Lent> Lent for (Loan<T>, Rest) {
    type Values = (T, Rest::Values);

    fn declare(&self, spec: ToolSpec) -> ToolSpec {
        self.1.declare(self.0.declare(spec))
    }

    fn borrow(&self, call: &CallContext) -> Result<Self::Values, ToolError> {
        Ok((self.0.borrow(call)?, self.1.borrow(call)?))
    }

    fn give_back(&self, (first, rest): Self::Values, call: &CallContext) -> Result<(), ToolError> {
        self.0.give_back(first, call)?;
        self.1.give_back(rest, call)
    }
}
