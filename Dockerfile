FROM docker.io/library/rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
# The cache mounts keep downloaded and compiled dependencies between builds. Cargo compares
# modification times and COPY preserves them, so `touch` keeps an older checkout from reusing a newer binary.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    touch src/lib.rs src/main.rs && \
    cargo rustc --profile dist --locked --bin runner-gate -- -C target-feature=+crt-static && \
    cp target/dist/runner-gate /runner-gate

# .ci/release gives its image the settings of this stage, which it reads one line at a time.
FROM scratch
LABEL org.opencontainers.image.title="runner-gate"
LABEL org.opencontainers.image.description="Kubernetes admission webhook and watcher for CI runner pods"
LABEL org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /runner-gate /usr/local/bin/runner-gate
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/local/bin/runner-gate"]
CMD ["serve"]
