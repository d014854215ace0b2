FROM rust:1-slim-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:trixie-slim
# The public authorities, by which links to other brokers check certificates.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/{name} /usr/local/bin/{name}
{volume}
USER 65534:65534
{listeners}
ENTRYPOINT ["/usr/local/bin/{name}"]
