# The whole cluster in one container. Clients use localhost:9092 on the host, and tercet:9092 in other containers.
name: tercet

services:
  tercet:
    image: tercet
    pull_policy: never
    build: { context: ../.., dockerfile: deploy/container/Dockerfile }
    environment:
      TERCET_TOKEN: ${TERCET_TOKEN:-local-development-only}
    ports:
      - 127.0.0.1:9092-9094:9092-9094
      - 127.0.0.1:8092:8092
    volumes:
      - data:/var/lib/tercet
    healthcheck:
      # Not `wait healthy`, which any fault that you cause would fail.
      test: [CMD, kafka-cluster, cluster-id]
      interval: 2s
      start_period: 10s

volumes:
  data:
