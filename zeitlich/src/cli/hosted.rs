//! `--sandbox`: the built-in coding agent in a sandbox at a service.

use std::fmt;
use std::str::FromStr;

use super::coder::{Coder, coder};
use crate::RuntimeBuilder;
#[cfg(feature = "bedrock-code-interpreter")]
use crate::sandbox::BedrockCodeInterpreter;
#[cfg(feature = "bedrock-runtime")]
use crate::sandbox::BedrockRuntime;
use crate::sandbox::{Daytona, E2b, SandboxError};
use crate::tool::builtin;

const LOCAL: &str = "local";

/// Each name, which for a hosted provider is also its feature, with its agent if that is built in.
type Choices = [(&'static str, Option<&'static str>); 5];

const CHOICES: Choices = [
    (LOCAL, Some(Coder::NAME)),
    ("e2b", Some(E2bCoder::NAME)),
    ("daytona", Some(DaytonaCoder::NAME)),
    #[cfg(feature = "bedrock-code-interpreter")]
    ("bedrock-code-interpreter", Some(InterpreterCoder::NAME)),
    #[cfg(not(feature = "bedrock-code-interpreter"))]
    ("bedrock-code-interpreter", None),
    #[cfg(feature = "bedrock-runtime")]
    ("bedrock-runtime", Some(RuntimeCoder::NAME)),
    #[cfg(not(feature = "bedrock-runtime"))]
    ("bedrock-runtime", None),
];

// No sandbox may go on running, and costing, after its run.
coder! {
    /// Works at E2B, in a sandbox that is paused between the runs of its thread.
    E2bCoder on E2b { mode: continue, shutdown: pause }
}

coder! {
    /// Works at Daytona, in a sandbox that pauses five minutes after each run of its thread.
    DaytonaCoder on Daytona { mode: continue, shutdown: keep }
}

#[cfg(feature = "bedrock-code-interpreter")]
coder! {
    /// Works in a session of Bedrock's Code Interpreter, which ends with the run.
    InterpreterCoder on BedrockCodeInterpreter
}

#[cfg(feature = "bedrock-runtime")]
coder! {
    /// Works in a session of a Bedrock runtime, which is stopped between the runs of its thread.
    RuntimeCoder on BedrockRuntime { mode: continue, shutdown: pause }
}

pub(super) fn add_agents(builder: RuntimeBuilder) -> RuntimeBuilder {
    let builder = builder.agent::<E2bCoder>().agent::<DaytonaCoder>();
    #[cfg(feature = "bedrock-code-interpreter")]
    let builder = builder.agent::<InterpreterCoder>();
    #[cfg(feature = "bedrock-runtime")]
    let builder = builder.agent::<RuntimeCoder>();
    builder
}

/// Adds every hosted provider. None looks at its key before it is used.
pub(super) fn add_providers(
    builder: RuntimeBuilder,
    choice: Option<&SandboxChoice>,
) -> RuntimeBuilder {
    let detail = |name| choice.filter(|choice| choice.name == name)?.detail.as_deref();
    let mut e2b = E2b::from_env_unchecked();
    if let Some(template) = detail("e2b") {
        e2b = e2b.template(template);
    }
    let mut daytona = Daytona::from_env_unchecked();
    if let Some(image) = detail("daytona") {
        daytona = daytona.image(image);
    }
    let builder = builder.provider(e2b).provider(daytona);
    #[cfg(feature = "bedrock-code-interpreter")]
    let builder = builder.provider(match detail("bedrock-code-interpreter") {
        Some(id) => BedrockCodeInterpreter::new().interpreter(id),
        None => BedrockCodeInterpreter::new(),
    });
    #[cfg(feature = "bedrock-runtime")]
    let builder = {
        let detail = detail("bedrock-runtime").unwrap_or_default();
        builder.provider(match detail.split_once(',') {
            Some((arn, mount)) => BedrockRuntime::new(arn).mount(mount),
            None => BedrockRuntime::new(detail),
        })
    };
    builder
}

/// The value of `--sandbox`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SandboxChoice {
    name: &'static str,
    pub(super) agent: &'static str,
    /// The template, the image, the interpreter, or the runtime's ARN and mount.
    detail: Option<String>,
}

impl SandboxChoice {
    pub(super) fn is_hosted(&self) -> bool {
        self.name != LOCAL
    }

    /// Refuses a service whose key is not set. AWS's chain is only tried by a request.
    pub(super) fn check_key(&self) -> Result<(), SandboxError> {
        match self.name {
            "e2b" => E2b::from_env().map(|_| ()),
            "daytona" => Daytona::from_env().map(|_| ()),
            _ => Ok(()),
        }
    }

    fn among(choices: Choices, text: &str) -> Result<Self, String> {
        let (name, detail) = text.split_once(':').unwrap_or((text, ""));
        // `describe` shows the providers' ids, so those work too.
        let name = match name {
            "bedrock" => "bedrock-code-interpreter",
            "bedrockRuntime" => "bedrock-runtime",
            name => name,
        };
        let Some((name, agent)) = choices.into_iter().find(|(known, _)| *known == name) else {
            return Err(format!("choose among: {}", choices.map(|(name, _)| name).join(", ")));
        };
        let agent = agent.ok_or_else(|| {
            format!(
                "this program lacks the feature `{name}`; install it with `--features cli,{name}`"
            )
        })?;
        match (name, detail) {
            (LOCAL, detail) if !detail.is_empty() => {
                Err("`local` takes nothing after it".to_owned())
            }
            ("bedrock-runtime", "") => {
                Err("name the runtime: bedrock-runtime:ARN[,MOUNT]".to_owned())
            }
            _ => Ok(Self { name, agent, detail: (!detail.is_empty()).then(|| detail.to_owned()) }),
        }
    }
}

impl FromStr for SandboxChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::among(CHOICES, text)
    }
}

impl fmt::Display for SandboxChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        match &self.detail {
            Some(detail) => write!(f, ":{detail}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_that_is_not_built_in_names_its_feature() {
        let without = CHOICES.map(|(name, _)| (name, None));
        for (text, feature) in [
            ("bedrock", "bedrock-code-interpreter"),
            ("bedrock-runtime:arn:aws", "bedrock-runtime"),
        ] {
            let error = SandboxChoice::among(without, text).unwrap_err();
            assert!(error.ends_with(&format!("`--features cli,{feature}`")), "{error}");
            assert!(include_str!("../../Cargo.toml").contains(&format!("\n{feature} = [")));
        }
    }
}
