# Both stages are Debian 12, so that the binary finds the C library it was linked against.
FROM docker.io/library/rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
# The cache mounts keep downloaded and compiled dependencies between builds. Cargo compares
# modification times and COPY preserves them, so `touch` keeps an older checkout from reusing a newer binary.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    touch src/lib.rs src/main.rs && \
    cargo build --release --locked --bin runner-gate && \
    cp target/release/runner-gate /runner-gate

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /runner-gate /usr/local/bin/runner-gate
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/local/bin/runner-gate"]
CMD ["serve"]
