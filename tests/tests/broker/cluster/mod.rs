//! Brokers in front of real NATS servers: `engine` has `nats` alone, and `cluster` has `jetstream`.

mod connecting;
mod failover;
mod failures;
mod format;
mod live;
mod moving;
mod retention;
mod servers;
mod wills;
