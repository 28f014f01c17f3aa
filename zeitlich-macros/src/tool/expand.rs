use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ReturnType};

use super::{Function, Parameter, Source, Tool};
use crate::{check, docs, spans};

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attributes, visibility, signature, body } = self;
        let mut signature = signature.clone();
        for input in &mut signature.inputs {
            // rustc allows no doc comment on a parameter.
            if let FnArg::Typed(input) = input {
                input.attrs.retain(|attribute| !docs::is_doc(attribute));
            }
        }
        // A tool has no choice but to take the model's arguments by value.
        tokens.extend(quote! {
            #(#attributes)*
            #[allow(clippy::needless_pass_by_value)]
            #visibility #signature #body
        });
    }
}

impl Tool {
    pub(super) fn expand(&self) -> TokenStream {
        self.assemble(&self.parameters, self.spec(), self.call())
    }

    /// A tool that does nothing, so that the agents that list it raise no second error.
    pub(super) fn stand_in(&self) -> TokenStream {
        self.assemble(&[], quote!(::core::unreachable!()), quote!(::core::unreachable!()))
    }

    fn assemble(
        &self,
        parameters: &[Parameter],
        spec: TokenStream,
        call: TokenStream,
    ) -> TokenStream {
        let Self { library, name, .. } = self;
        let Function { visibility, signature, .. } = &self.function;
        // A span of the macro's own keeps the naming lints off a type that is named like a function.
        let mut ty = signature.ident.clone();
        ty.set_span(Span::call_site().located_at(ty.span()));
        let doc = format!(" The tool [`{ty}()`], for an agent's `tools: [...]`.");
        let constants = parameters.iter().enumerate().map(|(at, it)| self.constant(at, it));
        let loans = lent(parameters).map(|(at, loan)| loan.constant(at));
        let state = parameters.iter().find(|parameter| parameter.is_state());
        let state = state.map_or(quote!(#library::tool::Stateless), |it| it.ty.to_token_stream());
        let valid_name = check::emit(library, name.span(), quote!(name(#name)));
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::default::Default)]
            #visibility struct #ty {}

            const _: () = {
                #valid_name
                #(#constants)*

                #[automatically_derived]
                impl #library::tool::DeclaredTool for #ty {
                    type State = #state;
                    const NAME: &'static ::core::primitive::str = #name;
                    const NEEDS: #library::tool::Needs =
                        #library::tool::Needs::NOTHING #(.and(#loans.needs()))*;
                }

                #[automatically_derived]
                impl #library::tool::Tool for #ty {
                    fn spec(&self) -> #library::tool::ToolSpec {
                        #spec
                    }

                    async fn call(
                        &self,
                        mut __arguments: #library::tool::Arguments,
                        __call: &#library::tool::CallContext,
                    ) -> ::core::result::Result<#library::tool::ToolOutput, #library::tool::ToolError> {
                        #call
                    }
                }
            };
        }
    }

    /// The one place where the compiler judges a parameter's type.
    fn constant(&self, at: usize, parameter: &Parameter) -> TokenStream {
        let Parameter { name, ty, source } = parameter;
        let (library, constant) = (&self.library, parameter.constant(at));
        let (kind, constructor, arguments) = match source {
            Source::Model { description } => ("Parameter", "new", quote!(#name, #description)),
            Source::Library { mutable: false, state: false } => ("Loan", "shared", quote!()),
            Source::Library { mutable: true, state: false } => ("Loan", "exclusive", quote!()),
            Source::Library { mutable: false, .. } => ("Loan", "shared_state", quote!()),
            Source::Library { mutable: true, .. } => ("Loan", "exclusive_state", quote!()),
        };
        let (kind, constructor) = (format_ident!("{kind}"), format_ident!("{constructor}"));
        let kept = spans::kept(ty);
        let value =
            spans::over(ty, quote!(#library::tool::#kind::<#kept>::#constructor(#arguments)));
        quote!(const #constant: #library::tool::#kind<#ty> = #value;)
    }

    fn spec(&self) -> TokenStream {
        let Self { library, name, parameters, .. } = self;
        let description = docs::text(&self.function.attributes);
        let sent = sent(parameters).map(|(at, parameter)| parameter.constant(at));
        let loans = lent(parameters).map(|(at, loan)| loan.constant(at));
        let idempotent = self.idempotent.then(|| quote!(.idempotent()));
        let timeout = self.timeout.iter();
        quote! {
            let __schema = #library::tool::Schema::new();
            #(let __schema = #sent.declare(__schema);)*
            let __spec = #library::tool::ToolSpec::new(#name, #description, __schema);
            #(let __spec = #loans.declare(__spec);)*
            __spec #idempotent #(.timeout(#timeout))*
        }
    }

    fn call(&self) -> TokenStream {
        let Self { library, parameters, .. } = self;
        let signature = &self.function.signature;
        let names = sent(parameters).map(|(_, parameter)| &parameter.name);
        let (mut before, mut arguments, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for (at, parameter) in parameters.iter().enumerate() {
            let (constant, local) = (parameter.constant(at), parameter.local(at));
            match parameter.source {
                Source::Model { .. } => {
                    before.push(quote!(let #local = #constant.take(&mut __arguments)?;));
                    arguments.push(quote!(#local));
                }
                Source::Library { mutable: false, .. } => {
                    before.push(quote!(let #local = #constant.borrow(__call)?;));
                    arguments.push(quote!(&#local));
                }
                Source::Library { mutable: true, .. } => {
                    before.push(quote!(let mut #local = #constant.borrow(__call)?;));
                    arguments.push(quote!(&mut #local));
                    after.push(quote!(#constant.give_back(#local, __call)?;));
                }
            }
        }
        let function = &signature.ident;
        let mut value = quote!(#function(#(#arguments),*));
        if signature.asyncness.is_some() {
            // The cast puts the error for a future that is not `Send` on the function's name.
            let boxed = spans::over(function, quote!(::std::boxed::Box::pin(#value)));
            before.push(quote! {
                let __future: ::core::pin::Pin<
                    ::std::boxed::Box<dyn ::core::future::Future<Output = _> + ::core::marker::Send>,
                > = #boxed;
            });
            value = quote!(__future.await);
        }
        let output = quote!(#library::tool::Returned(__value).into_output());
        let output = match &signature.output {
            ReturnType::Type(_, ty) => spans::over(ty, output),
            ReturnType::Default => output,
        };
        quote! {
            use #library::tool::NotAResult as _;
            __arguments.expect_only(&[#(#names),*])?;
            #(#before)*
            let __value = #value;
            let __output = #output?;
            #(#after)*
            ::core::result::Result::Ok(__output)
        }
    }
}

impl Parameter {
    fn local(&self, at: usize) -> Ident {
        format_ident!("__{}_{at}", self.name)
    }

    fn constant(&self, at: usize) -> Ident {
        format_ident!("__{}_{at}", self.name.to_uppercase())
    }
}

fn sent(parameters: &[Parameter]) -> impl Iterator<Item = (usize, &Parameter)> {
    parameters.iter().enumerate().filter(|(_, it)| it.is_sent())
}

fn lent(parameters: &[Parameter]) -> impl Iterator<Item = (usize, &Parameter)> {
    parameters.iter().enumerate().filter(|(_, it)| !it.is_sent())
}
