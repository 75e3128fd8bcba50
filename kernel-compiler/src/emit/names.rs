//! Turns WGSL names into Rust identifiers that differ from one another.

use std::collections::HashSet;

use proc_macro2::{Ident, Span};

/// The identifiers taken in one namespace.
#[derive(Clone, Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// A namespace in which these words are taken.
    pub fn reserving(words: &str) -> Self {
        Self(words.split(' ').map(str::to_owned).collect())
    }

    /// Takes identifiers that were claimed elsewhere.
    pub fn reserve<'a>(&mut self, identifiers: impl IntoIterator<Item = &'a Ident>) {
        self.0.extend(identifiers.into_iter().map(|name| name.to_string().trim_start_matches("r#").to_owned()));
    }

    /// `name` itself where it is free, as a raw identifier if it is a keyword, and otherwise with trailing underscores.
    pub fn claim(&mut self, name: &str) -> Ident {
        let mut name: String = name.chars().map(|c| if unicode_ident::is_xid_continue(c) { c } else { '_' }).collect();
        if !name.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
            name.insert(0, '_');
        }
        while ["_", "crate", "self", "Self", "super"].contains(&name.as_str()) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        let plain = Ident::new(&name, Span::call_site());
        // `gen` is a keyword from edition 2024, which syn does not assume.
        let is_keyword =
            name == "gen" || syn::parse2::<Ident>(proc_macro2::TokenTree::from(plain.clone()).into()).is_err();
        if is_keyword { Ident::new_raw(&name, Span::call_site()) } else { plain }
    }

    /// Claims several names, so that one that must change never displaces one that need not.
    pub fn claim_all<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Vec<Ident> {
        let free: Vec<_> =
            names.map(|name| if self.0.contains(name) { Err(name) } else { Ok(self.claim(name)) }).collect();
        free.into_iter().map(|claimed| claimed.unwrap_or_else(|name| self.claim(name))).collect()
    }
}
