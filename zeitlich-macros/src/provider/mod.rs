//! `#[sandbox_provider]` and `#[sandbox_slot]`.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, LitStr};

use crate::library::Library;
use crate::mistakes::Mistakes;
use crate::words::Word;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Provider,
    Slot,
}

struct Provider {
    kind: Kind,
    library: Library,
    item: DeriveInput,
    id: LitStr,
    capabilities: Vec<Word>,
    features: Vec<Word>,
    /// False for the stand-in after a mistake, which claims everything and demands nothing.
    checked: bool,
}

pub(crate) fn expand(kind: Kind, arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let provider = Provider::parse(kind, arguments, item.clone(), &mut mistakes);
    let impls = provider.map(|provider| provider.expand());
    quote!(#item #impls #mistakes)
}
