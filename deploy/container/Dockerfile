# Build from the repository's root: docker build -f deploy/container/Dockerfile -t tercet .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /src/target/release/tercet /usr/local/bin/
COPY deploy/container/prepare /tmp/prepare
RUN useradd --uid 1000 --create-home appuser && sh /tmp/prepare && rm /tmp/prepare
ENV PATH=/opt/kafka/bin:/usr/local/bin:/usr/bin:/bin
ENV TERCET_DIR=/var/lib/tercet
# For nodes that run alone. A supervisor sets them for its own.
ENV MALLOC_ARENA_MAX=1 MIMALLOC_ALLOW_THP=0
USER 1000:1000
EXPOSE 8092 9092 9093 9094
ENTRYPOINT ["tercet"]
CMD ["up", "--listen", "0.0.0.0", "--control-port", "8092", "--allow-host", "tercet"]
