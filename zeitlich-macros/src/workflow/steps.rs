//! Finds the tools, the children and the signals that a workflow's body names.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{
    Attribute, Block, Expr, ExprLit, ExprMethodCall, ExprPath, GenericArgument, Item, Lit, LitStr,
    Local, Macro, Pat, Stmt, Token, Type,
};

use crate::agent::ListedType;

pub(super) struct Signal {
    pub(super) name: LitStr,
    pub(super) ty: Option<Type>,
}

pub(super) struct Steps {
    pub(super) tools: Vec<ListedType>,
    pub(super) children: Vec<ListedType>,
    pub(super) signals: Vec<Signal>,
    /// Whether it computes a signal's name, or passes its flow on.
    pub(super) has_unseen_signals: bool,
}

impl Steps {
    pub(super) fn new(signals: Vec<Signal>) -> Self {
        Self { tools: Vec::new(), children: Vec::new(), signals, has_unseen_signals: false }
    }

    pub(super) fn find(&mut self, flow: &Ident, body: &Block) {
        let listed = self.signals.len();
        let mut finder = Finder {
            steps: self,
            flow,
            listed,
            cfgs: Vec::new(),
            own_types: Vec::new(),
            bound: None,
        };
        finder.visit_block(body);
        let Finder { own_types, .. } = finder;
        // A type that the body declares has no name outside it.
        for Signal { ty, .. } in &mut self.signals {
            ty.take_if(|ty| {
                has_word(ty.to_token_stream(), &|word| word == "_" || own_types.contains(word))
            });
        }
    }
}

struct Finder<'a> {
    steps: &'a mut Steps,
    flow: &'a Ident,
    /// How many of the signals the attribute lists.
    listed: usize,
    /// Those of the statements around the place that is visited.
    cfgs: Vec<Attribute>,
    own_types: Vec<Ident>,
    /// In `let value: Type = flow.signal(…).await?`, that type.
    bound: Option<Type>,
}

impl Finder<'_> {
    fn is_flow(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Path(it) if it.path.is_ident(self.flow))
    }

    fn entry(&self, ty: Type) -> ListedType {
        ListedType { attributes: self.cfgs.clone(), ty }
    }

    /// The type that a `let` gives a signal, if the signal's value is all that it binds.
    fn type_of_signal(&self, local: &Local) -> Option<Type> {
        let (Pat::Type(pattern), Some(init)) = (&local.pat, &local.init) else { return None };
        let Expr::Try(tried) = &*init.expr else { return None };
        let Expr::Await(awaited) = &*tried.expr else { return None };
        let (mut step, mut ty) = (&*awaited.base, &*pattern.ty);
        while let Expr::MethodCall(call) = step {
            match call.method.to_string().as_str() {
                "signal" if self.is_flow(&call.receiver) => return Some(ty.clone()),
                "within" => ty = in_option(ty)?,
                "named" | "even_if_changed" => {}
                _ => break,
            }
            step = &call.receiver;
        }
        None
    }

    fn add_signal(&mut self, call: &ExprMethodCall) {
        let ty = type_argument(call).or(self.bound.take()).filter(|_| self.cfgs.is_empty());
        let Some(Expr::Lit(ExprLit { lit: Lit::Str(name), .. })) = call.args.first() else {
            self.steps.has_unseen_signals = true;
            return;
        };
        if !self.steps.signals[..self.listed].iter().any(|it| it.name.value() == name.value()) {
            self.steps.signals.push(Signal { name: name.clone(), ty });
        }
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let leading = |input: ParseStream<'_>| {
            Ok((Attribute::parse_outer(input)?, input.parse::<TokenStream>()?))
        };
        let attributes = leading.parse2(statement.to_token_stream()).unwrap_or_default().0;
        let depth = self.cfgs.len();
        self.cfgs.extend(attributes.into_iter().filter(|it| it.path().is_ident("cfg")));
        visit::visit_stmt(self, statement);
        self.cfgs.truncate(depth);
    }

    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Struct(it) => self.own_types.push(it.ident.clone()),
            Item::Enum(it) => self.own_types.push(it.ident.clone()),
            Item::Type(it) => self.own_types.push(it.ident.clone()),
            Item::Fn(it) => self.visit_block(&it.block),
            _ => {}
        }
    }

    fn visit_local(&mut self, local: &Local) {
        self.bound = self.type_of_signal(local);
        visit::visit_local(self, local);
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        if !self.is_flow(&call.receiver) {
            return visit::visit_expr_method_call(self, call);
        }
        match call.method.to_string().as_str() {
            "call" => {
                let tool = call.args.last().and_then(tool_of).map(|ty| self.entry(ty));
                self.steps.tools.extend(tool);
            }
            "agent" | "workflow" => {
                let child = type_argument(call).map(|ty| self.entry(ty));
                self.steps.children.extend(child);
            }
            "signal" => self.add_signal(call),
            _ => {}
        }
        call.args.iter().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_expr_path(&mut self, path: &ExprPath) {
        self.steps.has_unseen_signals |= path.path.is_ident(self.flow);
    }

    fn visit_macro(&mut self, call: &Macro) {
        match arguments_of(call) {
            Some(arguments) => arguments.iter().for_each(|argument| self.visit_expr(argument)),
            None => {
                self.steps.has_unseen_signals |=
                    has_word(call.tokens.clone(), &|word| word == self.flow)
            }
        }
    }
}

/// The arguments of a macro that takes a list of expressions, such as `join!`.
pub(super) fn arguments_of(call: &Macro) -> Option<Punctuated<Expr, Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated).ok()
}

pub(super) fn has_word(tokens: TokenStream, is_it: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_word(group.stream(), is_it),
        TokenTree::Ident(word) => is_it(&word),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

/// The `pay` of `pay::with(…)`.
fn tool_of(call: &Expr) -> Option<Type> {
    let Expr::Call(call) = call else { return None };
    let Expr::Path(ExprPath { qself: None, path, .. }) = &*call.func else { return None };
    let (root, mut segments) = (&path.leading_colon, Vec::from_iter(&path.segments));
    segments.pop().filter(|last| last.ident == "with")?;
    syn::parse2(quote::quote!(#root #(#segments)::*)).ok()
}

fn type_argument(call: &ExprMethodCall) -> Option<Type> {
    first_type(&call.turbofish.as_ref()?.args).cloned()
}

fn in_option(ty: &Type) -> Option<&Type> {
    let Type::Path(ty) = ty else { return None };
    let last = ty.path.segments.last().filter(|last| last.ident == "Option")?;
    let syn::PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    first_type(&list.args)
}

fn first_type(arguments: &Punctuated<GenericArgument, Token![,]>) -> Option<&Type> {
    if let GenericArgument::Type(ty) = arguments.first()? { Some(ty) } else { None }
}
