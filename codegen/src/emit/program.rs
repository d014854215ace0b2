//! Writes a product's `impl Program`: how its features are made, reloaded and opened.

use brokersmith_model::{Definitions, Kind, Product, Value};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::members::{self, Member};
use super::rust::{nested, snake_ident};
use super::settings;

/// `all` are the product's members, in the order in which they are made. `unfilled` are its other
/// fields, which hold nothing.
pub(super) fn implementation(product: &Product, all: &[Member], unfilled: &[Ident]) -> TokenStream {
    let (constants, named, listeners) =
        (constants(product, all), named(product), listeners(product));
    let (new, reload, open) = (new(product, all, unfilled), reload(all), open(product));
    quote! {
        #[allow(unused_mut, unused_variables, reason = "not every product needs each")]
        impl Program for Broker {
            type Settings = Settings;

            const FLAGS: &'static [Flag<Settings>] = FLAGS;
            #constants
            #named

            fn options(settings: &Settings) -> Options {
                Options {
                    log: settings.log.clone(),
                    limits: settings.limits.clone(),
                    shutdown_timeout: settings.shutdown.timeout,
                    allow_anonymous: settings.allow_anonymous,
                    listeners: #listeners,
                }
            }

            fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
                #new
            }

            #reload

            fn open(&mut self, settings: &Settings) -> Result<impl Driver<Self> + 'static + use<>, StartError> {
                #open
            }
        }
    }
}

/// Whether a product reads anything again at SIGHUP.
pub(super) fn reloads(product: &Product) -> bool {
    product.features().any(|it| it.wiring.reloaded.is_some() || it.wiring.fills("config-source"))
}

/// The constants of `Program` whose defaults do not fit.
fn constants(product: &Product, all: &[Member]) -> TokenStream {
    let mut constants = TokenStream::new();
    let mut origins = product.features().filter_map(|it| it.origin.as_ref());
    if product.in_role("transport").is_empty()
        && !origins.any(|it| it.kinds.contains(&Kind::Transport))
    {
        constants.extend(quote! { const IS_REACHABLE: bool = false; });
    }
    if let Some(source) = members::in_role(product, "config-source").first().map(Member::r#type) {
        constants.extend(
            quote! { const CONFIG: Option<ReadConfig> = Some(<#source as ConfigSource>::read); },
        );
    }
    let mut tools = Vec::from_iter(members::in_role(product, "tool").iter().map(tool));
    tools.extend(members::in_role(product, "importer").iter().map(importer));
    if !tools.is_empty() {
        constants.extend(quote! { const TOOLS: &'static [ToolEntry<Settings>] = &[#(#tools),*]; });
    }
    let reloaded = Vec::from_iter(all.iter().filter_map(|it| it.wiring.reloaded.as_ref()));
    if !reloaded.is_empty() {
        let names = reloaded.into_iter().flatten();
        constants.extend(
            quote! { const RELOADED: Option<&'static [&'static str]> = Some(&[#(#names),*]); },
        );
    }
    constants
}

fn importer(member: &Member) -> TokenStream {
    let r#type = member.r#type();
    quote!(ToolEntry {
        name: <#r#type as Importer>::FLAG,
        help: <#r#type as Importer>::HELP,
        run: <#r#type as Importer>::run::<Self>,
    })
}

fn tool(member: &Member) -> TokenStream {
    let (r#type, settings) = (member.r#type(), member.settings());
    quote!(ToolEntry {
        name: <#r#type as Tool<_>>::FLAG,
        help: <#r#type as Tool<_>>::HELP,
        run: |settings, value| #r#type::run(#settings, value),
    })
}

/// How the settings with a `NAME` are found, if the product has any.
fn named(product: &Product) -> Option<TokenStream> {
    let families = product.settings().filter_map(|(setting, _)| Some(setting.around_name()?.0));
    let mut families = Vec::from_iter(families);
    families.dedup();
    let last = snake_ident(families.pop()?);
    let others = families.into_iter().map(|family| {
        let (prefix, field) = (format!("{family}."), snake_ident(family));
        quote!(if name.starts_with(#prefix) { return settings.#field.find_flag(FLAGS, name); })
    });
    Some(quote! {
        fn find_flag(settings: &mut Settings, name: &str) -> Option<&'static Flag<Settings>> {
            #(#others)*
            settings.#last.find_flag(FLAGS, name)
        }

        fn more_variables() -> Vec<String> {
            named::in_variables(FLAGS)
        }
    })
}

fn listeners(product: &Product) -> TokenStream {
    let built_in = product.settings().filter(|(setting, value)| {
        matches!(value, Value::Addresses(_)) && settings::plug_in_of(product, setting).is_none()
    });
    let built_in =
        built_in.map(|(setting, _)| settings::place(setting)).map(|it| quote!(#it.clone()));
    let exported = product.features().filter(|it| !it.settings.is_empty()).filter_map(|it| {
        let (plug_in, field) = (members::exported(it.origin.as_ref()?), snake_ident(&it.name));
        Some(quote!(brokersmith_runtime::wiring::addresses_of::<#plug_in>(&settings.#field)))
    });
    match &Vec::from_iter(built_in.chain(exported))[..] {
        [] => quote!(Vec::new()),
        [list] => list.clone(),
        lists => quote!([#(#lists),*].concat()),
    }
}

fn new(product: &Product, all: &[Member], unfilled: &[Ident]) -> TokenStream {
    let mut body = TokenStream::new();
    for member in all {
        let (it, name, path, settings) =
            (member.ident(), member.name, member.r#type(), member.settings());
        body.extend(quote!(let mut #it = <#path as Feature<_>>::new(#settings, env)?;));
        if let Some(definitions) = member.wiring.takes {
            let definitions = self::definitions(product, member, definitions);
            body.extend(quote!(Define::define(&mut #it, #definitions)?;));
        }
        let roles = member.handed_over();
        for (role, left) in roles.iter().zip((0..roles.len()).rev()) {
            let add = format_ident!("add_{}", snake_ident(role));
            let value =
                if member.is_kept() || left > 0 { quote!(#it.clone()) } else { quote!(#it) };
            body.extend(quote!(env.#add(#name, #value);));
        }
    }
    for member in all {
        let others = all.iter().filter(|other| other.origin.is_none());
        let extended =
            others.filter(|other| member.wiring.extends.iter().any(|it| it == other.name));
        let (it, extended) = (member.ident(), extended.map(Member::ident));
        body.extend(quote!(#(Extends::extend(&mut #it, &mut #extended);)*));
    }
    let kept = all.iter().filter(|it| it.is_kept()).map(Member::ident);
    quote!(#body Ok(Self { #(#kept,)* #(#unfilled: ()),* }))
}

fn definitions(product: &Product, taker: &Member, definitions: Definitions) -> TokenStream {
    match definitions {
        Definitions::Rules if product.rules().is_empty() => quote!(Vec::new()),
        Definitions::Rules => quote!(super::rules::all()),
        Definitions::Scopes if product.scopes().is_empty() => quote!(&[]),
        Definitions::Scopes => quote!(super::scopes::ALL),
        Definitions::EventTypes => {
            let origins =
                product.in_role("event-type").into_iter().filter_map(|it| it.origin.as_ref());
            let (module, types) = (taker.module(), origins.map(members::exported));
            quote!(&[#(#module::EventType::of::<#types>()),*][..])
        }
    }
}

fn reload(all: &[Member]) -> Option<TokenStream> {
    let reloading = all.iter().filter(|it| it.wiring.reloaded.is_some());
    let (fields, settings): (Vec<_>, Vec<_>) =
        reloading.map(|it| (it.ident(), it.settings())).unzip();
    (!fields.is_empty()).then(|| {
        quote! {
            fn reload(&mut self, settings: &Settings, cx: &mut Context<'_>) -> Vec<Result<(), StartError>> {
                Vec::from([#(Reload::reload(&mut self.#fields, #settings, cx)),*])
            }
        }
    })
}

/// The drivers that join other brokers come first, so that a turn brings their news before it takes
/// clients' requests.
fn open(product: &Product) -> TokenStream {
    let layers = members::in_role(product, "layer").into_iter().map(|it| it.ident());
    let mut drivers = members::in_role(product, "driver");
    drivers.sort_by_key(|it| !it.wiring.fills("cluster") && !it.wiring.fills("link"));
    let drivers = drivers.iter().map(|it| {
        let (field, settings) = (it.ident(), it.settings());
        quote!(Open::open(&mut self.#field, #settings, &sockets)?)
    });
    let drivers = nested(drivers);
    quote! {
        let sockets = Plain;
        #(let sockets = Layer::layer(&self.#layers, sockets)?;)*
        let drivers = #drivers;
        Ok(drivers)
    }
}
