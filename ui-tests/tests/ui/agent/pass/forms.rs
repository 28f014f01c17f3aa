//! The ways to write a declaration.

use std::marker::PhantomData;

use zeitlich::agent::Agent;
use zeitlich::prelude::*;
use zeitlich_ui_tests::{Basic, run_tests, search};

type Alias = Basic;

#[sandbox_slot(caps = [])]
struct Regional<A: 'static, B: 'static>(PhantomData<(A, B)>);

const TURNS: u32 = 5;

agent!(Smallest { system: "" });
agent!(AnyOrder { max_turns: TURNS * 2, sandbox: Alias {}, tools: [], system: String::new() });
agent!(ByPath {
    system: "",
    sandbox: zeitlich_ui_tests::Basic,
    tools: [zeitlich_ui_tests::search]
});
agent!(Generic { system: "", sandbox: Regional<u8, Vec<u8>> { shutdown: keep } });
agent!(FromAFile { system: include_str!("forms.rs") });
agent!(Computed { system: |run| format!("You are {}.", run.agent()) });
agent!(Fallible { system: |run| Ok(run.context::<String>()?) });
agent!(Awaited { system: async |run| format!("You are {}.", run.agent()) });
agent!(Skilled { system: "", skills: Skills::default() });
agent!(Typed { system: "", output: Vec<u8> });

mod inner {
    zeitlich::agent!(pub(super) Visible { system: "" });
}

agent! {
    #[cfg(false)]
    Either { system: "", tools: [missing], sandbox: Missing { mode: fork } }

    // With the entries that `cfg` removes, it would have two tools of one name, and no sandbox.
    #[cfg(true)]
    #[derive(Default, PartialEq)]
    Either { system: "", tools: [#[cfg(false)] search, #[cfg(false)] run_tests, #[cfg(true)] search] }
}

macro_rules! from_fragments {
    ($visibility:vis $name:ident, $system:expr, $provider:ty, $shutdown:ident, $($tool:ty),*) => {
        agent! {
            $visibility $name {
                system: $system,
                sandbox: $provider { shutdown: $shutdown },
                tools: [$($tool),*],
            }
        }
    };
}
from_fragments!(pub(crate) Made, |run| run.agent().to_owned(), Basic, keep, search, run_tests);

#[test]
fn an_agent_is_a_unit_struct_whose_output_is_text_unless_declared() {
    fn has_output<T>(_: impl Agent<Output = T> + Copy) {}

    agent!(InAFunction { system: "" });
    has_output::<String>(InAFunction);
    has_output::<String>(inner::Visible);
    has_output::<String>(AnyOrder);
    has_output::<Vec<u8>>(Typed);
    assert_eq!(format!("{Either:?}"), "Either");
}
