//! Writes `src/lib.rs`: what the generated crate offers to programs.

use std::collections::BTreeSet;

use anyhow::Result;
use brokersmith_model::Product;
use proc_macro2::TokenStream;
use quote::quote;

use super::rust::{self, camel_ident, snake_ident};
use super::{VERSION, broker, rules, scopes, settings};

/// The Cargo feature, of the runtime and of a generated crate, that brings the client over TCP.
pub(crate) const CLIENT: &str = "client";

/// The one that adds TLS to it.
pub(super) const CLIENT_TLS: &str = "client-tls";

pub(super) fn module(product: &Product) -> Result<String> {
    let about = format!(
        " The `{}` message broker.\n\n Brokersmith {VERSION} generated this crate. \
         To change it, edit the product file and generate again.",
        product.name()
    );
    let modules = writers(product).map(|(name, _)| snake_ident(name));
    let gate = quote!(#[cfg(feature = #CLIENT)]);
    let client = client(product, &if is_embedded(product) { quote!() } else { gate.clone() });
    let (entries, connect) = (entries(product, &quote!()), connect(&gate));
    // The layout of these modules is prettyplease's, which rustfmt would not leave as it is.
    rust::file(
        &about,
        &[],
        quote! {
            #(
                #[rustfmt::skip]
                mod #modules;
            )*

            #entries
            #connect
            #client
        },
    )
}

/// The whole library as one file, for `include!`.
pub(crate) fn included(product: &Product, has_tcp_client: bool) -> Result<String> {
    // The including crate need not use all that it is offered.
    let unused = quote!(#[allow(dead_code)]);
    let (entries, connect) = (entries(product, &unused), has_tcp_client.then(|| connect(&unused)));
    let client = (has_tcp_client || is_embedded(product)).then(|| client(product, &unused));
    let mut text = rust::file("", &[], quote!(#entries #connect #client))?;

    for (name, code) in modules(product)? {
        text += &format!("\n#[allow(clippy::pedantic)]\nmod {name} {{\n{code}}}\n");
    }
    Ok(text)
}

/// The name and the code of each of its modules.
pub(super) fn modules(product: &Product) -> Result<Vec<(&'static str, String)>> {
    writers(product).map(|(name, write)| Ok((name, write(product)?))).collect()
}

type Writer = fn(&Product) -> Result<String>;

fn writers(product: &Product) -> impl Iterator<Item = (&'static str, Writer)> {
    let all: [(_, Writer, _); 4] = [
        ("broker", broker::module, true),
        ("rules", rules::module, !product.rules().is_empty()),
        ("scopes", scopes::module, !product.scopes().is_empty()),
        ("settings", settings::module, true),
    ];
    all.into_iter().filter_map(|(name, write, is_needed)| is_needed.then_some((name, write)))
}

pub(super) fn is_embedded(product: &Product) -> bool {
    !product.in_role("in-process").is_empty()
}

/// The functions that start the broker. Here and below, `attribute` stands before each item.
fn entries(product: &Product, attribute: &TokenStream) -> TokenStream {
    let builder =
        product.in_role("in-process").first().map(|it| snake_ident(&it.name)).map(|module| {
            quote! {
                /// The broker, running inside this application.
                #attribute
                pub type Broker = brokersmith_runtime::#module::Broker<Product>;

                /// Prepares to start the broker inside this application.
                #attribute
                pub fn builder() -> brokersmith_runtime::#module::Builder<Product> {
                    brokersmith_runtime::wiring::#module::builder::<broker::Broker, Product>()
                }
            }
        });
    quote! {
        /// Runs the broker with the flags and variables of this process, until it is told to stop.
        #attribute
        pub fn run() -> std::process::ExitCode {
            brokersmith_runtime::wiring::run::<broker::Broker>()
        }

        #builder
    }
}

fn connect(attribute: &TokenStream) -> TokenStream {
    quote! {
        /// Connects to this broker at `HOST:PORT` or `tls://HOST:PORT`. This first attempt is not repeated.
        #attribute
        pub fn connect(
            address: impl ToString,
            options: Options,
        ) -> impl Future<Output = Result<Client, brokersmith_runtime::client::Error>> + Send {
            Client::connect_to(address.to_string(), options)
        }
    }
}

/// The client, and the marker that tailors it.
fn client(product: &Product, attribute: &TokenStream) -> TokenStream {
    let abilities: BTreeSet<_> = product.features().flat_map(|feature| &feature.client).collect();
    let abilities = abilities.into_iter().map(|it| camel_ident(it));
    quote! {
        /// A client of this broker. Using a feature that it lacks does not compile.
        #attribute
        pub type Client = brokersmith_runtime::client::Client<Product>;

        /// How a [`Client`] connects.
        #attribute
        pub type Options = brokersmith_runtime::client::Options<Product>;

        /// Stands for this product in types, and has the `has` trait of each of its features.
        #attribute
        #[derive(Clone, Copy, Debug)]
        pub enum Product {}

        #(
            #attribute
            impl brokersmith_runtime::client::has::#abilities for Product {}
        )*
    }
}
