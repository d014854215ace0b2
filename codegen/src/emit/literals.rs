//! Values as Rust expressions. A user's text is parsed before it gets here, and never pasted in.

use std::net::SocketAddr;

use anyhow::Result;
use brokersmith_runtime::wiring::Address;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// `4096`, `65_535`, `u64::MAX`.
pub(super) fn number(value: u64) -> TokenStream {
    if value == u64::MAX {
        return quote!(u64::MAX);
    }
    let mut digits = value.to_string();
    if digits.len() > 4 {
        for index in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(index, '_');
        }
    }
    let literal = digits.parse().unwrap_or_else(|_| Literal::u64_unsuffixed(value));
    quote!(#literal)
}

/// `16 * 1024 * 1024`.
pub(super) fn size(bytes: u64) -> TokenStream {
    factored(bytes, &[1024, 1024, 1024])
}

/// `Duration::from_secs(2 * 60 * 60)`.
pub(super) fn duration(time: std::time::Duration) -> Result<TokenStream> {
    Ok(if time.subsec_millis() == 0 {
        let seconds = factored(time.as_secs(), &[60, 60, 24]);
        quote!(Duration::from_secs(#seconds))
    } else {
        let milliseconds = number(time.as_millis().try_into()?);
        quote!(Duration::from_millis(#milliseconds))
    })
}

/// `Address::tcp(SocketAddr::from(([127, 0, 0, 1], 1883)))`.
pub(super) fn address(text: &str) -> Result<TokenStream> {
    let address = Address::parse_listener(text)?;
    let socket = address.socket();
    let port = Literal::u16_unsuffixed(socket.port());
    let socket = match socket {
        SocketAddr::V4(socket) => {
            let octets = socket.ip().octets().map(Literal::u8_unsuffixed);
            quote!(SocketAddr::from(([#(#octets),*], #port)))
        }
        SocketAddr::V6(socket) => {
            let segments = socket.ip().segments().map(Literal::u16_unsuffixed);
            let ip = quote!(Ipv6Addr::new(#(#segments),*));
            match socket.scope_id() {
                0 => quote!(SocketAddr::from((#ip, #port))),
                scope => {
                    let scope = number(scope.into());
                    quote!(SocketAddr::V6(SocketAddrV6::new(#ip, #port, 0, #scope)))
                }
            }
        }
    };
    Ok(if address.is_tls() { quote!(Address::tls(#socket)) } else { quote!(Address::tcp(#socket)) })
}

/// `value` as a product, with as many of the `steps` from one unit to the next as divide it.
fn factored(mut value: u64, steps: &[u64]) -> TokenStream {
    let mut factors = Vec::new();
    for &step in steps {
        if value == 0 || !value.is_multiple_of(step) {
            break;
        }
        value /= step;
        factors.insert(0, number(step));
    }
    if value != 1 || factors.is_empty() {
        factors.insert(0, number(value));
    }
    let (first, rest) = factors.split_at(1);
    quote!(#(#first)* #(* #rest)*)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_value() {
        let shown = |tokens: TokenStream| tokens.to_string();
        assert_eq!(shown(number(65_535)), "65_535");
        assert_eq!(shown(number(100_000)), "100_000");
        assert_eq!(shown(number(1_000_000_000)), "1_000_000_000");
        assert_eq!(shown(size(0)), "0");
        assert_eq!(shown(size(1)), "1");
        assert_eq!(shown(size(1025)), "1025");
        assert_eq!(shown(size(1 << 20)), "1024 * 1024");
        assert_eq!(shown(size(3 << 40)), "3072 * 1024 * 1024 * 1024");
        assert_eq!(shown(factored(30 * 86_400, &[60, 60, 24])), "30 * 24 * 60 * 60");
    }
}
