# The whole cluster in one container. Clients use localhost:9092 on the host, and tercet:9092 in other containers.
name: tercet

services:
  tercet:
    image: tercet
    pull_policy: never
    build: { context: ../.., dockerfile: deploy/container/Dockerfile }
    environment:
      # Unless you set a token, the first start makes one and keeps it in this file.
      TERCET_TOKEN: ${TERCET_TOKEN:-}
      TERCET_TOKEN_FILE: /var/lib/tercet-token/token
    ports:
      - 127.0.0.1:9092-9094:9092-9094
      - 127.0.0.1:8092:8092
    volumes:
      - data:/var/lib/tercet
      - token:/var/lib/tercet-token
    healthcheck:
      # A broker answers, and none is still starting. Not `wait healthy`, which any fault that you cause would fail.
      test: [CMD, bash, -c, "kafka-cluster cluster-id && ! tercet status --json | grep -q '\"state\":\"starting\"'"]
      interval: 2s
      start_period: 10s

volumes:
  data:
  token:
