use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{ReturnType, Type};

use super::{Function, Parameter, Source, Tool};
use crate::{check, docs, spans};

impl Tool {
    pub(super) fn expand(&self) -> TokenStream {
        self.assemble(&self.parameters, self.spec(), self.call(), self.with())
    }

    /// A tool that does nothing, so that the agents that list it raise no second error.
    pub(super) fn stand_in(&self) -> TokenStream {
        let never = quote!(::core::unreachable!());
        self.assemble(&[], never.clone(), quote!(async { #never }), TokenStream::new())
    }

    fn assemble(
        &self,
        parameters: &[Parameter],
        spec: TokenStream,
        call: TokenStream,
        with: TokenStream,
    ) -> TokenStream {
        let Self { library, name, .. } = self;
        let Function { visibility, signature, .. } = &self.function;
        let ty = spans::type_named_like(&signature.ident);
        let doc = format!(" The tool [`{ty}()`], for an agent's `tools: [...]`.");
        let constants = parameters.iter().enumerate().map(|(at, it)| self.constant(at, it));
        let loans = lent(parameters).map(|(at, loan)| loan.constant(at));
        let state = match parameters.iter().find_map(Parameter::state) {
            Some(state) => quote!(#library::tool::State<#state>),
            None => quote!(#library::__private::Stateless),
        };
        let context = match parameters.iter().find_map(Parameter::context) {
            Some(context) => quote!(#library::tool::Context<#context>),
            None => quote!(#library::__private::NoContext),
        };
        let names = [name].into_iter().chain(&self.former_names);
        let valid_names = names.map(|name| check::emit(library, name.span(), quote!(name(#name))));
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::default::Default)]
            #visibility struct #ty {}

            const _: () = {
                #(#valid_names)*
                #(#constants)*

                #with

                #[automatically_derived]
                impl #library::__private::DeclaredTool for #ty {
                    type State = #state;
                    type Context = #context;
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
        let probe = |inner: &Type, what: TokenStream| {
            let inner = spans::kept(inner);
            let asked = quote!(#library::__private::Probe::<#inner>::#what);
            quote!(::<#inner>(#asked))
        };
        let (constructor, arguments) = match source {
            Source::Model { description } if is_named_like_a_loan(ty) => {
                (quote!(not_lent), quote!((#name, #description)))
            }
            Source::Model { description } => (quote!(new), quote!((#name, #description))),
            Source::Library { mutable: false } => (quote!(shared), quote!(())),
            Source::Library { mutable: true } => (quote!(exclusive), quote!(())),
            Source::State { mutable: false, inner } => {
                (quote!(shared_state), probe(inner, quote!(STATE)))
            }
            Source::State { inner, .. } => (quote!(exclusive_state), probe(inner, quote!(STATE))),
            Source::Context { inner } => (quote!(context), probe(inner, quote!(CONTEXT))),
        };
        let kind = if parameter.is_sent() { quote!(Parameter) } else { quote!(Loan) };
        let kept = spans::kept(ty);
        let value =
            spans::over(ty, quote!(#library::__private::#kind::<#kept>::#constructor #arguments));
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
        let Self { settings, former_names, .. } = self;
        let former =
            (!former_names.is_empty()).then(|| quote!(.former_names([#(#former_names),*])));
        let returns = self.returns();
        quote!(#signature.spec(#name, #description) #(#settings)* #former #returns)
    }

    /// Tells the spec what the function returns, unless that is not the result or has no name.
    fn returns(&self) -> Option<TokenStream> {
        let library = &self.library;
        let ty = self.return_type();
        (!self.is_by_caller && is_nameable(ty.clone())).then(|| {
            quote!(.__returns({
                use #library::__private::ResultSchema as _;
                (&&&#library::__private::Probe::<#ty>(::core::marker::PhantomData)).result_schema()
            }))
        })
    }

    fn return_type(&self) -> TokenStream {
        match &self.function.signature.output {
            ReturnType::Type(_, ty) => ty.to_token_stream(),
            ReturnType::Default => quote!(()),
        }
    }

    /// The function that makes a call for a workflow. It asks nothing of the tool's types, since most
    /// tools are never called that way.
    fn with(&self) -> TokenStream {
        let Self { library, name, parameters, function, .. } = self;
        let (ty, visibility, private) =
            (&function.signature.ident, &function.visibility, quote!(#library::__private));
        let returned = self.return_type();
        let result = if self.is_by_caller {
            quote!(::std::string::String)
        } else if is_nameable(returned.clone()) && !returned.to_string().contains("'_") {
            let value = quote!(<#returned as #private::Success<{ #private::Probe::<#returned>::IS_RESULT }>>::Value);
            quote!(<#value as #private::ReadAs<{ #private::Probe::<#value>::IS_TEXT }>>::Value)
        } else {
            quote!(#library::serde_json::Value)
        };
        let sent =
            Vec::from_iter(sent(parameters).map(|(at, it)| (&it.name, it.argument(at), &it.ty)));
        let inputs = sent.iter().map(|(_, local, ty)| quote!(#local: #ty));
        let types = sent.iter().rfold(
            quote!(()),
            |rest, (_, _, ty)| quote!((&'static ::core::primitive::str, #ty, #rest)),
        );
        let values =
            sent.iter().rfold(quote!(()), |rest, (name, local, _)| quote!((#name, #local, #rest)));
        quote! {
            use #private::Unfit as _;

            #[allow(dead_code, private_interfaces, clippy::too_many_arguments, clippy::type_complexity)]
            impl #ty {
                /// The call with these arguments, for a workflow's `flow.call`.
                #visibility fn with(#(#inputs),*) -> #library::tool::Call<#result, #types> {
                    #library::tool::Call::__new(#name, #values)
                }
            }
        }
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
        let output = match self.is_by_caller {
            true => quote!(#library::__private::Returned(__value).into_check()),
            false => quote!(#library::__private::Returned(__value).into_output()),
        };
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

/// Whether a return type can be written anywhere else, which `impl Trait` and `!` cannot.
fn is_nameable(ty: TokenStream) -> bool {
    ty.into_iter().all(|token| match token {
        TokenTree::Group(group) => is_nameable(group.stream()),
        TokenTree::Ident(word) => word != "impl",
        TokenTree::Punct(mark) => mark.as_char() != '!',
        TokenTree::Literal(_) => true,
    })
}

fn is_named_like_a_loan(ty: &Type) -> bool {
    const LOANS: [&str; 9] = [
        "CallContext",
        "Context",
        "Files",
        "Jobs",
        "Resource",
        "Sandbox",
        "Shell",
        "State",
        "Tasks",
    ];
    let Type::Path(ty) = ty else { return false };
    ty.path.segments.last().is_some_and(|last| LOANS.iter().any(|name| last.ident == name))
}

/// A list as the library takes it: `(first, (second, ()))`.
fn list(mut names: impl Iterator<Item = Ident>) -> TokenStream {
    let Some(first) = names.next() else { return quote!(()) };
    let rest = list(names);
    quote!((#first, #rest))
}

impl Parameter {
    /// Its own name, which editors show, unless that is a keyword.
    fn argument(&self, at: usize) -> Ident {
        // Syn does not know the keyword of edition 2024.
        let is_plain = !self.name.contains(char::is_uppercase) && self.name != "gen";
        syn::parse_str::<Ident>(&self.name)
            .ok()
            .filter(|_| is_plain)
            .unwrap_or_else(|| self.local(at))
    }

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
