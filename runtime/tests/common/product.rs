//! Puts a product together by hand, as the generator would.

#![allow(dead_code, unused_macros, reason = "no one test uses all of it")]

use std::time::Duration;

use brokersmith_runtime::wiring::{Env, Feature, Registry, qos};

/// Makes a feature, whose type the caller's field gives.
#[track_caller]
pub fn make<S, F: Feature<S>>(settings: &S, env: &mut Env) -> F {
    F::new(settings, env).expect("the settings are valid")
}

/// Makes a feature that takes nothing from other features, and leaves nothing for them.
#[track_caller]
pub fn make_alone<S, F: Feature<S>>(settings: &S) -> F {
    make(settings, &mut Env::new(&Registry::EMPTY))
}

/// Small enough for a test to reach, and with no timeout that it would meet.
pub fn qos_settings() -> qos::Settings {
    qos::Settings {
        receive_maximum: 1000,
        max_in_flight: 100,
        queue_length: 1000,
        queue_size: 1 << 30,
        hold_timeout: Duration::from_secs(3600),
    }
}

/// Implements `Product`, and `Has` for the transport. After `policies`, each line is a method of
/// `Product` and the fields that it lends.
macro_rules! product {
    (impl $product:ident {
        provides: $provided:expr,
        transport: $transport:ident as $transport_type:ty,
        $(qos_handler: $qos_handler:ident as $qos_type:ty,)?
        $(groups: $groups:ident as $groups_type:ty,)?
        $(boundaries: $boundaries:ident,)?
        policies: [$($policy:ident),*],
        $($role:ident: $fields:tt,)*
    }) => {
        const _: () = {
            use brokersmith_runtime::{chain, wiring::*};

            impl Product for $product {
                type QosHandler = product!(@type $($qos_type)?);
                type Groups = product!(@type $($groups_type)?);

                const REGISTRY: Registry = Registry {
                    product: stringify!($product),
                    provided: &$provided,
                    ..Registry::EMPTY
                };

                fn delivery(&mut self) -> Parts<'_, Self, impl Transport, impl Policies> {
                    Parts {
                        transports: chain![self.$transport],
                        policies: chain![$(self.$policy),*],
                        qos_handler: product!(@or unfilled() $(, &mut self.$qos_handler)?),
                        groups: product!(@or unfilled() $(, &mut self.$groups)?),
                        boundaries: product!(@or None $(, Some(&mut self.$boundaries))?),
                    }
                }

                $(product!(@role $role $fields);)*
            }

            impl Has<$transport_type> for $product {
                fn get(&mut self) -> &mut $transport_type {
                    &mut self.$transport
                }
            }
        };
    };
    (@type) => { () };
    (@type $given:ty) => { $given };
    (@or $default:expr) => { $default };
    (@or $default:expr, $given:expr) => { $given };
    (@role cores $fields:tt) => { product!(@lend cores Core $fields); };
    (@role services $fields:tt) => { product!(@lend services Service $fields); };
    (@role input_filters $fields:tt) => { product!(@lend input_filters InputFilter $fields); };
    (@role output_filters $fields:tt) => { product!(@lend output_filters OutputFilter $fields); };
    (@role validators $fields:tt) => { product!(@lend validators Validator $fields); };
    (@role replays $fields:tt) => { product!(@lend replays Replay $fields); };
    (@role commands $fields:tt) => { product!(@lend commands Commands $fields); };
    (@role selector $field:ident) => { product!(@lend selector Selector $field); };
    (@role mailboxes $field:ident) => { product!(@lend mailboxes Mailboxes $field); };
    (@role archive $field:ident) => { product!(@lend archive Archive $field); };
    (@role authenticators [$($field:ident),*]) => {
        fn authenticators(&mut self) -> Vec<&mut dyn Authenticator> {
            vec![$(&mut self.$field),*]
        }
    };
    (@lend $method:ident $role:ident [$($field:ident),*]) => {
        fn $method(&mut self) -> impl $role {
            chain![$(self.$field),*]
        }
    };
    (@lend $method:ident $role:ident $field:ident) => {
        fn $method(&mut self) -> Option<&mut dyn $role> {
            Some(&mut self.$field)
        }
    };
}
