//! What `brokersmith generate` writes for `products/mqtt.toml` and `rich.toml`. To write it again:
//! `UPDATE_EXPECT=1 cargo test -p brokersmith --test simulated_products`.

pub mod mqtt {
    pub mod broker;
    mod settings;
}

pub mod rich {
    pub mod broker;
    mod settings;
}
