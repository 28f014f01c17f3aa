use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, Type};

use super::{Agent, Fields, Kind, ListedType, Sandbox};
use crate::library::Library;
use crate::{docs, spans, values};

impl Agent {
    pub(super) fn expand(self) -> TokenStream {
        self.expand_with(&TokenStream::new())
    }

    /// `imports` are for the types that it lists.
    pub(crate) fn expand_with(mut self, imports: &TokenStream) -> TokenStream {
        let library = Library::new(self.fields.library.take());
        let Self { attributes, visibility, ident, mistakes, fields, .. } = &self;
        let string = quote!(::std::string::String);
        let output = fields.output.as_ref().map_or(string, Type::to_token_stream);
        let no_input =
            if self.code.is_some() { quote!(()) } else { quote!(::core::primitive::str) };
        let input = fields.input.as_ref().map_or(no_input, Type::to_token_stream);
        let mut roles = vec![quote! {
            impl #library::agent::Subagent for #ident {
                type Input = #input;
                type Answer = #output;
            }
        }];
        roles.extend(
            self.code.as_ref().map(|_| quote!(impl #library::workflow::Workflow for #ident {})),
        );
        if self.kind == Kind::Agent {
            roles.push(quote!(impl #library::agent::Agent for #ident { type Output = #output; }));
        }
        // What was understood of a declaration with a mistake may look wrong in further ways.
        let checks = if mistakes.is_empty() { self.checks(&library) } else { Vec::new() };
        let outline = self.outline(&library);
        let definition = self.definition(&library);
        let (context, taken) = (self.context(&library), self.taken_context(&library));
        let context = spans::kept(context);
        let subagents =
            entries(&fields.subagents, &quote!(#library::__private::SubagentFor<#context>));
        let hand_overs = (!fields.hands_over_to.is_empty()).then(|| {
            let output = spans::kept(&output);
            let from = quote!(#library::__private::HandOverFrom<#context, #output>);
            let entries = entries(&fields.hands_over_to, &from);
            quote!(const HAND_OVERS: &'static [#library::__private::AgentEntry] = #entries;)
        });
        let has_request =
            self.kind == Kind::Agent && (fields.input.is_some() || self.code.is_some());
        let request = has_request.then(|| {
            let (parameter, input) = match &fields.input {
                Some(input) => (quote!(input: &#input), quote!(input)),
                None => (TokenStream::new(), quote!(&())),
            };
            quote! {
                impl #ident {
                    /// The request for a run with this input.
                    #[allow(dead_code, clippy::ptr_arg, clippy::ref_option, clippy::trivially_copy_pass_by_ref)]
                    #visibility fn request(#parameter) -> #library::RunRequest {
                        #library::__private::request_for::<Self>(#input)
                    }
                }
            }
        });
        let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let (cfgs, request) = (quote!(#(#cfgs)*), request.as_slice());
        // A workflow's function has this name among the values.
        let body = if self.code.is_some() { quote!({}) } else { quote!(;) };
        let mut impls = quote! {
            #cfgs
            #[automatically_derived]
            impl #library::agent::DeclaredAgent for #ident {
                const OUTLINE: #library::__private::Outline = #outline;
                const SUBAGENTS: &'static [#library::__private::AgentEntry] = #subagents;
                #hand_overs
                type Context = #taken;

                fn definition() -> #library::__private::Definition {
                    #definition
                }
            }

            #(#cfgs #[automatically_derived] #roles)*
            #(#cfgs #request)*

            #(#cfgs const _: () = { #checks };)*

        };
        if !imports.is_empty() {
            impls = quote!(const _: () = { #imports #impls };);
        }
        quote! {
            #(#attributes)*
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
            #visibility struct #ident #body

            #impls
            #mistakes
        }
    }

    /// The method that is named like a field, placed at the field's key for the compiler to blame.
    fn setter(&self, field: &str) -> Ident {
        let key = self.keys.iter().find(|key| key.text == field);
        Ident::new(field, key.map_or_else(Span::call_site, |key| key.span))
    }

    /// The type that its tools and subagents can take as their context.
    fn context(&self, library: &Library) -> TokenStream {
        let none = quote!(#library::__private::NoContext);
        self.fields.context.as_ref().map_or(none, Type::to_token_stream)
    }

    /// The same, as it takes that from a parent. A stand-in takes none, and so fits every parent.
    fn taken_context(&self, library: &Library) -> TokenStream {
        match self.fields.context.as_ref().filter(|_| self.mistakes.is_empty()) {
            Some(context) => quote!(#library::tool::Context<#context>),
            None => quote!(#library::__private::NoContext),
        }
    }

    fn outline(&self, library: &Library) -> TokenStream {
        let Fields { name, former_names, tools, sandbox, thread, from_parent, .. } = &self.fields;
        let Fields { state, former_states, state_name, context, input, .. } = &self.fields;
        let kind = if self.kind == Kind::Agent { quote!(agent) } else { quote!(subagent) };
        let label = self.ident.unraw().to_string();
        let description = docs::text(&self.attributes);
        let mut outline = quote!(#library::__private::Outline::#kind(#label, #description));
        outline.extend(name.as_ref().map(|name| quote!(.name(#name))));
        outline.extend(self.code.as_ref().map(|_| quote!(.workflow())));
        if !self.mistakes.is_empty() {
            return self.mention_types(outline);
        }
        if !former_names.is_empty() {
            outline.extend(quote!(.former_names(&[#(#former_names),*])));
        }
        outline.extend(state.as_ref().map(|state| {
            let (setter, kept) = (self.setter("state"), spans::kept(state));
            let former = entries(former_states, &quote!(#library::__private::FormerStateOf<#kept>));
            quote!(.#setter::<#state>(#former))
        }));
        outline.extend(state_name.as_ref().map(|name| quote!(.state_name(#name))));
        for (field, ty) in [("context", context), ("input", input)] {
            let setter = self.setter(field);
            outline.extend(ty.as_ref().map(|ty| quote!(.#setter::<#ty>())));
        }
        if self.code.is_some() && input.is_none() {
            outline.extend(quote!(.input::<()>()));
        }
        if !tools.is_empty() {
            let state = spans::kept(state.as_ref().map_or(quote!(()), Type::to_token_stream));
            let context = spans::kept(self.context(library));
            let tools = entries(tools, &quote!(#library::__private::ToolFor<#state, #context>));
            outline.extend(quote!(.tools(#tools)));
        }
        outline.extend(sandbox.as_ref().map(|sandbox| match sandbox {
            Sandbox::Inherit => quote!(.inherit_sandbox()),
            Sandbox::Provider { ty, settings } => {
                let (label, method) = (spelling(ty), self.setter("sandbox"));
                let settings = settings.iter().map(|(setting, value)| {
                    let setter = format_ident!("{}", setting.text);
                    let (ty, value) = (setting.variant(), value.variant());
                    quote!(.#setter(#library::__private::#ty::#value))
                });
                quote!(.#method::<#ty>(#label, #library::__private::SandboxSettings::new() #(#settings)*))
            }
        }));
        let thread = thread.map(|mode| mode.variant());
        outline.extend(thread.map(|mode| quote!(.thread(#library::__private::ThreadMode::#mode))));
        outline.extend(from_parent.as_ref().map(|value| quote!(.from_parent(#value))));
        outline
    }

    /// Keeps the user's imports in use in a stand-in, whose outline has no types in it.
    fn mention_types(&self, outline: TokenStream) -> TokenStream {
        let Fields { tools, former_states, sandbox, state, context, input, .. } = &self.fields;
        let mention = |ty: &Type| quote!(let _: ::core::option::Option<#ty>;);
        let listed = tools.iter().chain(former_states).map(|ListedType { attributes, ty }| {
            let mention = mention(ty);
            quote!(#(#attributes)* #mention)
        });
        let provider = match sandbox {
            Some(Sandbox::Provider { ty, .. }) => Some(mention(ty)),
            _ => None,
        };
        let others = [state, context, input].into_iter().flatten().map(mention);
        quote!({ #(#listed)* #provider #(#others)* #outline })
    }

    fn definition(&self, library: &Library) -> TokenStream {
        let Fields { system, model, max_turns, timeout, output, budget, compaction, hooks, .. } =
            &self.fields;
        let mut definition = quote!(#library::__private::Definition::of::<Self>());
        definition.extend(
            self.code
                .as_ref()
                .filter(|_| self.mistakes.is_empty())
                .map(|code| quote!(.code(#code))),
        );
        definition.extend(system.as_ref().map(|system| {
            let prompt = quote!(#library::__private::prompt);
            let form = match values::ungrouped(system) {
                Expr::Closure(closure) if closure.asyncness.is_some() => {
                    let of =
                        if closure.inputs.len() == 2 { quote!(of_call) } else { quote!(of_run) };
                    let given = spans::over(system, quote!(#prompt::#of(#system, __call).await));
quote!(#prompt::awaited(|__call| ::std::boxed::Box::pin(async move { #prompt::text(#given) })))
}
Expr::Closure(_) => spans::over(system, quote!(#prompt::computed(#system))),
                _ => spans::over(system, quote!(#prompt::fixed(#system))),
            };
            quote!(.system(#form))
        }));
        definition.extend(self.fields.skills.as_ref().map(|skills| {
            let kept = spans::kept(skills);
            spans::over(skills, quote!(.skills(|| #kept)))
        }));
        let is_computed = matches!(model.as_ref().map(values::ungrouped), Some(Expr::Closure(_)));
        for (field, value) in [
            (if is_computed { "model_with" } else { "model" }, model),
            ("max_turns", max_turns),
            ("timeout", timeout),
            ("budget", budget),
            ("compaction", compaction),
        ] {
            let setter = self.setter(field);
            definition.extend(value.as_ref().map(|value| quote!(.#setter(#value))));
        }
        let setter = self.setter("hooks");
        definition.extend(hooks.iter().map(|hooks| quote!(.#setter(#hooks))));
        // A workflow's code has its output.
        let (setter, output) =
            (self.setter("output"), output.as_ref().filter(|_| self.code.is_none()));
        definition.extend(output.map(|output| quote!(.#setter::<#output>())));
        definition
    }
}

/// A slice with the `ENTRY` that each type has as a `bound`, which the compiler checks at that type.
fn entries(types: &[ListedType], bound: &TokenStream) -> TokenStream {
    let entries = types.iter().map(|ListedType { attributes, ty }| {
        let kept = spans::kept(ty);
        let entry = spans::over(ty, quote!(<#kept as #bound>::ENTRY));
        quote!(#(#attributes)* #entry)
    });
    quote!(&[#(#entries),*])
}

/// A type as a person writes it, without the spaces that a token stream puts around its marks.
fn spelling(ty: &Type) -> String {
    let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut text = String::new();
    for piece in ty.to_token_stream().to_string().split_whitespace() {
        if text.ends_with(',') || text.ends_with(in_word) && piece.starts_with(in_word) {
            text.push(' ');
        }
        text.push_str(piece);
    }
    text
}
