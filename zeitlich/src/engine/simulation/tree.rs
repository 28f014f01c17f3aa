//! Generating a tree of agents, and registering it.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::tools::{Kind, Played};
use super::world::Shared;
use crate::agent::{
    AgentEntry, Budget, Checkpoint, Continuation, DeclaredAgent, Definition, Init, Mode, Outline,
    SandboxSettings, Shutdown, Source, ThreadMode,
};
use crate::execution::registry::{AgentType, Parts, Registries};
use crate::runtime::Runtime;
use crate::sandbox::Capabilities;
use crate::tool::Tool;
use crate::types::{Clock, RetryPolicy};

const NAMES: [&str; 4] = ["A", "B", "C", "D"];
const DEFINITIONS: [fn() -> Definition; 4] =
    [Slot::<0>::definition, Slot::<1>::definition, Slot::<2>::definition, Slot::<3>::definition];

thread_local! {
    /// The tree that is being registered, for the functions that can capture nothing.
    pub(super) static GROWING: RefCell<Arc<Shape>> = RefCell::default();
}

pub(super) struct Tree {
    pub(super) shape: Arc<Shape>,
    parts: Parts,
    pub(super) shared: Shared,
}

#[derive(Debug)]
pub(super) struct Shape {
    /// The first is the root.
    pub(super) nodes: Vec<Node>,
    pub(super) has_workflows: bool,
    /// What the rule table demands for them, and perhaps more.
    pub(super) capabilities: Capabilities,
    pub(super) sandboxes_expire: bool,
    pub(super) answer_deadline: Option<Duration>,
    pub(super) stall_deadline: Duration,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) outline: Outline,
    /// Its `shutdown`, as it was written.
    pub(super) shutdown: Option<Shutdown>,
    pub(super) children: Vec<usize>,
    pub(super) max_turns: u32,
    budget: Option<u64>,
    timeout: Duration,
    has_hooks: bool,
    is_typed: bool,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            nodes: Vec::new(),
            has_workflows: false,
            capabilities: Capabilities::NONE,
            sandboxes_expire: false,
            answer_deadline: None,
            stall_deadline: Duration::ZERO,
        }
    }
}

impl Shape {
    pub(super) fn node(&self, name: &str) -> &Node {
        self.nodes.iter().find(|node| node.outline.name == name).unwrap()
    }

    fn generate(dice: &mut Rng, has_workflows: bool) -> Self {
        let mut nodes = vec![Node::generate(dice, NAMES[0], None)];
        for (at, name) in NAMES.into_iter().enumerate().take(dice.usize(1..=NAMES.len())).skip(1) {
            let parent = dice.usize(..at);
            let mut node = Node::generate(dice, name, Some(&nodes[parent]));
            node.children.extend((dice.u8(..8) == 0).then_some(at));
            nodes[parent].children.push(at);
            // A subagent with two parents.
            if parent != 0 && !node.outline.inherits() && dice.u8(..4) == 0 {
                nodes[0].children.push(at);
            }
            nodes.push(node);
        }
        for node in nodes.iter_mut().filter(|_| has_workflows) {
            node.outline.from_parent = false;
            if dice.u8(..3) > 0 {
                node.outline = node.outline.thread(ThreadMode::New).workflow().input::<bool>();
            }
        }
        use Capabilities as Caps;
        let all = [Caps::PAUSE, Caps::RESUME, Caps::SNAPSHOT, Caps::RESTORE, Caps::FORK];
        let needed = nodes.iter().filter_map(|it| Some(it.outline.rule()?.ok()?.capabilities()));
        let spare = all.into_iter().filter(|_| dice.bool());
        let capabilities = needed.chain(spare).fold(Caps::NONE, Caps::and);
        for node in &mut nodes {
            if let Some(named) = node.outline.sandbox.as_mut().and_then(|it| it.provider.as_mut()) {
                named.info.capabilities = capabilities;
            }
        }
        Self {
            nodes,
            has_workflows,
            capabilities,
            sandboxes_expire: dice.u8(..3) == 0,
            answer_deadline: dice.bool().then(|| Duration::from_millis(dice.u64(200..2000))),
            stall_deadline: Duration::from_millis(dice.u64(300..3000)),
        }
    }
}

impl Node {
    pub(super) fn prompt(&self) -> &'static str {
        if self.outline.is_workflow { "true" } else { "Go." }
    }

    fn generate(dice: &mut Rng, name: &'static str, parent: Option<&Self>) -> Self {
        use ThreadMode::{Continue, Fork, New};

        let bare = match parent {
            None => Outline::agent(name, ""),
            Some(_) => Outline::subagent(name, "")
                .thread(dice.choice([New, Continue, Continue, Fork]).unwrap())
                .from_parent(dice.u8(..5) == 0),
        };
        let may_inherit = parent.is_some_and(|it| it.outline.sandbox.is_some());
        let (outline, shutdown) = loop {
            let (settings, shutdown) = settings(dice, parent.is_some());
            let outline = match dice.u8(..12) {
                0 => bare,
                1 => bare.inherit_sandbox(),
                _ => bare.sandbox::<Shared>("Shared", settings),
            };
            if outline.rule().is_none_or(|it| it.is_ok()) && (may_inherit || !outline.inherits()) {
                break (outline, shutdown);
            }
        };
        Self {
            outline,
            shutdown,
            children: Vec::new(),
            max_turns: dice.u32(1..9),
            budget: (dice.u8(..5) == 0).then(|| dice.u64(10..120)),
            timeout: Duration::from_millis(if dice.u8(..3) == 0 {
                dice.u64(20..2000)
            } else {
                3_600_000
            }),
            has_hooks: dice.u8(..3) == 0,
            is_typed: dice.u8(..8) == 0,
        }
    }
}

fn settings(dice: &mut Rng, of_subagent: bool) -> (SandboxSettings, Option<Shutdown>) {
    fn perhaps<T, const N: usize>(dice: &mut Rng, one_in: u8, words: [T; N]) -> Option<T> {
        dice.choice(words).filter(|_| dice.u8(..one_in) != 0)
    }
    use Shutdown::*;

    let mut it = SandboxSettings::new();
    if of_subagent {
        let ways = [Continuation::Continue, Continuation::Fork, Continuation::Snapshot];
        it = perhaps(dice, 5, ways).map_or(it, |word| it.continuation(word));
        it = perhaps(dice, 2, [Init::Once, Init::Once, Init::PerCall]).map_or(it, |w| it.init(w));
        it = perhaps(dice, 2, [Source::Own, Source::Inherit]).map_or(it, |word| it.source(word));
    } else {
        let modes = [Mode::New, Mode::Continue, Mode::Fork, Mode::FromSnapshot, Mode::Inherit];
        it = perhaps(dice, 8, modes).map_or(it, |word| it.mode(word));
    }
    let checkpoints = [Checkpoint::Latest, Checkpoint::EveryTurn];
    it = perhaps(dice, 2, checkpoints).map_or(it, |word| it.checkpoint(word));
    let ends = [Destroy, Keep, Pause, Snapshot, KeepUntilParentClose, PauseUntilParentClose];
    let shutdown = perhaps(dice, 4, ends);
    (shutdown.map_or(it, |word| it.shutdown(word)), shutdown)
}

impl Tree {
    pub(super) fn grow(number: u64, has_workflows: bool) -> Self {
        let mut dice = Rng::with_seed(!number);
        let (shape, shared) =
            (Arc::new(Shape::generate(&mut dice, has_workflows)), Shared::default());
        GROWING.set(Arc::clone(&shape));
        let retry = RetryPolicy::new().attempts(dice.u32(1..3));
        let mut parts = Runtime::builder()
            .model(shared.clone())
            .provider(shared.clone())
            .retry(retry.waits(Duration::ZERO, Duration::ZERO))
            .parallel_subagents(dice.usize(1..4))
            .subagent_depth(3)
            .total_subagents(if dice.u8(..6) == 0 { dice.u32(1..4) } else { 100 })
            .stall_deadline(shape.stall_deadline)
            .parts;
        parts.limits.answer_deadline = shape.answer_deadline;
        parts.agents.push(DEFINITIONS[0]);
        let agents = [
            AgentType::new::<Slot<0>>(),
            AgentType::new::<Slot<1>>(),
            AgentType::new::<Slot<2>>(),
            AgentType::new::<Slot<3>>(),
        ];
        for (node, agent) in shape.nodes.iter().zip(agents) {
            for &kind in Kind::of(node) {
                let tool = Played(kind, shared.clone());
                parts.tools.push((agent, tool.spec(), Arc::new(tool)));
            }
            if node.has_hooks {
                parts.hooks.push((agent, Arc::new(shared.clone())));
            }
        }
        Self { shape, parts, shared }
    }

    /// For one process, since each has a clock of its own.
    pub(super) fn registries(&self, clock: Clock) -> Arc<Registries> {
        GROWING.set(Arc::clone(&self.shape));
        let mut parts = self.parts.clone();
        parts.limits.clock = clock;
        Arc::new(Registries::new(parts, Vec::new()).unwrap())
    }
}

/// The agent at place `N` of the tree that is being registered.
struct Slot<const N: usize>;

impl<const N: usize> DeclaredAgent for Slot<N> {
    const OUTLINE: Outline = Outline::agent("", "");
    const SUBAGENTS: &'static [AgentEntry] = &[];
    type Context = crate::tool::run_context::NoContext;

    fn definition() -> Definition {
        let shape = GROWING.with_borrow(Arc::clone);
        let node = &shape.nodes[N];
        let entry = |&at: &usize| AgentEntry {
            outline: shape.nodes[at].outline,
            definition: DEFINITIONS[at],
        };
        let mut definition = Definition::of::<Self>()
            .system(crate::agent::prompt::computed(|run| run.run_id().to_string()))
            .max_turns(node.max_turns)
            .timeout(node.timeout)
            .budget(node.budget.map_or(Budget::new(), |tokens| Budget::new().tokens(tokens)));
        definition.outline = node.outline;
        definition.subagents = Vec::from_iter(node.children.iter().map(entry)).leak();
        if node.outline.is_workflow {
            return definition.code(super::flows::code());
        }
        if node.is_typed { definition.output::<bool>() } else { definition }
    }
}
