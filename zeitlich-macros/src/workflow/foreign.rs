//! Refuses what a workflow's body does past its flow, as far as that can be seen.
//!
//! An await is foreign if nothing in it can have come from the flow. In doubt it passes here, and
//! the library finds it at run time.

use std::collections::BTreeSet;

use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprAwait, ExprCall, ExprPath, Item, Local, Macro, Pat, PatIdent, Path};

use super::steps::{arguments_of, has_word};
use crate::mistakes::Mistakes;

const AWAIT: &str = "a workflow can await only the steps of its flow, since nothing else survives a crash\n\
    help: move this into a `#[tool]`, and write `flow.call(\"name\", tool::with(...))`";
const SLEEP: &str =
    "this sleep would not survive a crash\nhelp: write `flow.sleep(\"name\", duration).await?`";
const NOW: &str = "this gives another time whenever the workflow runs again\nhelp: write `flow.now(\"name\").await?`";
const RANDOM: &str = "this gives another value whenever the workflow runs again\nhelp: write `flow.random(\"name\").await?`";
const RACE: &str = "this could choose otherwise when the workflow runs again\n\
    help: write `flow.race` or `flow.either`, with `flow.sleep` for a time-out";
const SPAWN: &str =
    "a task would run outside the workflow\nhelp: take steps side by side with `flow.all`";

pub(super) fn check(flow: &Ident, body: &Block, mistakes: &mut Mistakes) {
    let mut checker = Checker { flow, carriers: BTreeSet::from([flow.clone()]), mistakes: None };
    // In a loop, a variable may get a step after the place that awaits it.
    let mut known = 0;
    while checker.carriers.len() > std::mem::replace(&mut known, checker.carriers.len()) {
        checker.visit_block(body);
    }
    checker.mistakes = Some(mistakes);
    checker.visit_block(body);
}

struct Checker<'a> {
    flow: &'a Ident,
    /// The variables that may hold the flow or a step.
    carriers: BTreeSet<Ident>,
    mistakes: Option<&'a mut Mistakes>,
}

impl Checker<'_> {
    fn carries(&self, expr: &Expr) -> bool {
        let mut search =
            Search { flow: self.flow, carriers: &self.carriers, is_deferred: false, found: false };
        search.visit_expr(expr);
        search.found
    }

    fn bind(&mut self, pattern: &Pat, value: Option<&Expr>) {
        if value.is_none_or(|value| self.carries(value)) {
            Names(&mut self.carriers).visit_pat(pattern);
        }
    }

    fn refuse(&mut self, at: impl quote::ToTokens, message: &str) {
        if let Some(mistakes) = &mut self.mistakes {
            mistakes.add(at, message);
        }
    }
}

impl Visit<'_> for Checker<'_> {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_local(&mut self, local: &Local) {
        self.bind(&local.pat, local.init.as_ref().map(|init| &*init.expr));
        visit::visit_local(self, local);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::ForLoop(it) => self.bind(&it.pat, Some(&it.expr)),
            Expr::Let(it) => self.bind(&it.pat, Some(&it.expr)),
            Expr::Match(it) => it.arms.iter().for_each(|arm| self.bind(&arm.pat, Some(&it.expr))),
            Expr::Closure(it) => it.inputs.iter().for_each(|input| self.bind(input, None)),
            Expr::Assign(it) if self.carries(&it.right) => {
                Names(&mut self.carriers).visit_expr(&it.left)
            }
            Expr::MethodCall(it) if it.args.iter().any(|argument| self.carries(argument)) => {
                Names(&mut self.carriers).visit_expr(&it.receiver);
            }
            Expr::Reference(it) if it.mutability.is_some() => {
                Names(&mut self.carriers).visit_expr(&it.expr)
            }
            Expr::Call(it) if let Some(message) = forbidden(it) => {
                return self.refuse(&it.func, message);
            }
            Expr::Await(it) if !(self.carries(&it.base) || has_own_error(&it.base)) => {
                return self.refuse(&it.base, AWAIT);
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &Macro) {
        if let [.., "select" | "select_biased"] = as_strs(&words(&call.path))[..] {
            return self.refuse(&call.path, RACE);
        }
        arguments_of(call).iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}

/// The value of a step is plain data. That of a helper may hold the flow.
fn is_step(flow: &Ident, awaited: &Expr) -> bool {
    match awaited {
        Expr::MethodCall(call) => is_step(flow, &call.receiver),
        Expr::Path(variable) => variable.path.is_ident(flow),
        _ => false,
    }
}

fn has_own_error(awaited: &Expr) -> bool {
    matches!(awaited, Expr::Call(call) if forbidden(call).is_some())
}

fn forbidden(call: &ExprCall) -> Option<&'static str> {
    let Expr::Path(function) = &*call.func else { return None };
    Some(match as_strs(&words(&function.path))[..] {
        [.., "time" | "thread", "sleep" | "sleep_until"] => SLEEP,
        [.., "time", "timeout" | "timeout_at"] => RACE,
        [.., "tokio" | "task" | "thread", "spawn" | "spawn_blocking"] => SPAWN,
        [.., "SystemTime" | "Instant" | "Utc" | "Local" | "Timestamp" | "Zoned", "now"]
        | [.., "OffsetDateTime", "now_utc"] => NOW,
        [.., "Uuid", "new_v4" | "now_v7"] => RANDOM,
        ["rand" | "fastrand", function] if function != "seed" => RANDOM,
        _ => return None,
    })
}

fn words(path: &Path) -> Vec<String> {
    path.segments.iter().map(|it| it.ident.to_string()).collect()
}

fn as_strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// Looks for a carrier in an expression, apart from the steps that it has awaited.
struct Search<'a> {
    flow: &'a Ident,
    carriers: &'a BTreeSet<Ident>,
    /// Whether this is code that runs later, and so holds on to all that it names.
    is_deferred: bool,
    found: bool,
}

impl Visit<'_> for Search<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let before = self.is_deferred;
        self.is_deferred |= matches!(expr, Expr::Async(_) | Expr::Closure(_));
        // What a block awaits is checked by itself.
        self.found |= matches!(expr, Expr::Async(_));
        visit::visit_expr(self, expr);
        self.is_deferred = before;
    }

    fn visit_expr_await(&mut self, awaited: &ExprAwait) {
        if self.is_deferred || !is_step(self.flow, &awaited.base) {
            visit::visit_expr_await(self, awaited);
        }
    }

    fn visit_expr_path(&mut self, path: &ExprPath) {
        self.found |= path.path.get_ident().is_some_and(|name| self.carriers.contains(name));
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.found |= has_word(call.tokens.clone(), &|word| self.carriers.contains(word));
    }
}

/// Collects the variables of a pattern or of a place.
struct Names<'a>(&'a mut BTreeSet<Ident>);

impl Visit<'_> for Names<'_> {
    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.0.insert(pattern.ident.clone());
    }

    fn visit_expr_path(&mut self, path: &ExprPath) {
        self.0.extend(path.path.get_ident().cloned());
    }
}
