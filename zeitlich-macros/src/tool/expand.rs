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
        let never = quote!(::core::unreachable!());
        self.assemble(&[], never.clone(), quote!(async { #never }))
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
        let state =
            state.map_or(quote!(#library::__private::Stateless), |it| it.ty.to_token_stream());
        let valid_name = check::emit(library, name.span(), quote!(name(#name)));
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::default::Default)]
            #visibility struct #ty {}

            const _: () = {
                #valid_name
                #(#constants)*

                #[automatically_derived]
                impl #library::__private::DeclaredTool for #ty {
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

                    fn call(
                        &self,
                        __arguments: #library::tool::Arguments,
                        __call: &#library::tool::CallContext,
                    ) -> impl ::core::future::Future<
                        Output = ::core::result::Result<#library::tool::ToolOutput, #library::tool::ToolError>,
                    > + ::core::marker::Send {
                        #call
                    }
                }
            };
        }
    }

    /// The one place where the compiler judges a parameter's type.
    fn constant(&self, at: usize, parameter: &Parameter) -> TokenStream {
        let Parameter { name, ty, source } = parameter;
        let library = &self.library;
        let constant = parameter.constant(at);
        let (kind, constructor, arguments) = match source {
            Source::Model { description } => ("Parameter", "new", quote!(#name, #description)),
            Source::Library { mutable: false, state: false } => ("Loan", "shared", quote!()),
            Source::Library { mutable: true, state: false } => ("Loan", "exclusive", quote!()),
            Source::Library { mutable: false, .. } => ("Loan", "shared_state", quote!()),
            Source::Library { mutable: true, .. } => ("Loan", "exclusive_state", quote!()),
        };
        let kind = format_ident!("{kind}");
        let constructor = format_ident!("{constructor}");
        let kept = spans::kept(ty);
        let value =
            spans::over(ty, quote!(#library::__private::#kind::<#kept>::#constructor(#arguments)));
        quote!(const #constant: #library::__private::#kind<#ty> = #value;)
    }

    fn signature(&self) -> TokenStream {
        let Self { library, parameters, .. } = self;
        let sent = list(sent(parameters).map(|(at, parameter)| parameter.constant(at)));
        let lent = list(lent(parameters).map(|(at, loan)| loan.constant(at)));
        quote!(#library::__private::Signature(#sent, #lent))
    }

    fn spec(&self) -> TokenStream {
        let (signature, name) = (self.signature(), &self.name);
        let description = docs::text(&self.function.attributes);
        let settings = &self.settings;
        quote!(#signature.spec(#name, #description) #(#settings)*)
    }

    fn call(&self) -> TokenStream {
        let Self { library, parameters, function: Function { signature, .. }, .. } = self;
        let function = &signature.ident;
        let locals = parameters.iter().enumerate().map(|(at, parameter)| parameter.local(at));
        let future = match signature.asyncness {
            Some(_) => quote!(#function(#(#locals),*)),
            None => quote!(::core::future::ready(#function(#(#locals),*))),
        };
        let future = spans::over(function, quote!(::std::boxed::Box::pin(#future)));
        let output = quote!(#library::__private::Returned(__value).into_output());
        let output = match &signature.output {
            ReturnType::Type(_, ty) => spans::over(ty, output),
            ReturnType::Default => output,
        };
        let sent = list(sent(parameters).map(|(at, parameter)| parameter.local(at)));
        let lent = list(lent(parameters).map(|(at, loan)| loan.local(at)));
        let signature = self.signature();
        quote! {
            use #library::__private::NotAResult as _;
            #signature.call(__arguments, __call, |#sent, #lent| #future, |__value| #output)
        }
    }
}

/// A list as the library takes it: `(first, (second, ()))`.
fn list(mut names: impl Iterator<Item = Ident>) -> TokenStream {
    let Some(first) = names.next() else { return quote!(()) };
    let rest = list(names);
    quote!((#first, #rest))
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
