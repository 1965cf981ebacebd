# A container for each node. Clients use kafka-1:29092 in containers, and localhost:9092 on the host.
name: tercet-nodes

x-node: &node
  image: tercet
  pull_policy: never
  # Longer than a broker takes to hand over its partitions.
  stop_grace_period: 20s

x-cluster: &cluster
  # Unless you set a token, the first container to start makes one and leaves it in this file for the others.
  TERCET_TOKEN: ${TERCET_TOKEN:-}
  TERCET_TOKEN_FILE: /var/lib/tercet-token/token
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@controller-1:29093,2@controller-2:29093,3@controller-3:29093
  KAFKA_LOG_DIRS: /var/lib/kafka/data

x-controller: &controller
  <<: *node
  command: [controller]
  healthcheck:
    test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/29093"]
    interval: 2s
    start_period: 10s

x-broker: &broker
  <<: *node
  command: [broker]
  healthcheck:
    test: [CMD, kafka-cluster, cluster-id, --bootstrap-server, "localhost:29092"]
    interval: 2s
    start_period: 10s

services:
  controller-1:
    <<: *controller
    container_name: controller-1
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 1
    volumes: ["controller-1:/var/lib/kafka/data", "token:/var/lib/tercet-token"]

  controller-2:
    <<: *controller
    container_name: controller-2
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 2
    volumes: ["controller-2:/var/lib/kafka/data", "token:/var/lib/tercet-token"]

  controller-3:
    <<: *controller
    container_name: controller-3
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 3
    volumes: ["controller-3:/var/lib/kafka/data", "token:/var/lib/tercet-token"]

  kafka-1:
    <<: *broker
    container_name: kafka-1
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 1
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-1:29092,OUTSIDE://localhost:9092
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-1:/var/lib/kafka/data", "notes:/var/lib/tercet", "token:/var/lib/tercet-token"]

  kafka-2:
    <<: *broker
    container_name: kafka-2
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 2
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-2:29092,OUTSIDE://localhost:9093
    ports: ["127.0.0.1:9093:9092"]
    volumes: ["kafka-2:/var/lib/kafka/data", "notes:/var/lib/tercet", "token:/var/lib/tercet-token"]

  kafka-3:
    <<: *broker
    container_name: kafka-3
    environment:
      <<: *cluster
      KAFKA_NODE_ID: 3
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-3:29092,OUTSIDE://localhost:9094
    ports: ["127.0.0.1:9094:9092"]
    volumes: ["kafka-3:/var/lib/kafka/data", "notes:/var/lib/tercet", "token:/var/lib/tercet-token"]

  # The playground, the metrics, and faults: docker exec tercet tercet stall 3
  tercet:
    <<: *node
    container_name: tercet
    # Only here, for builds of one image would race each other.
    build: { context: ../.., dockerfile: deploy/container/Dockerfile }
    command: [attach, --listen, 0.0.0.0, --control-port, "8092", --allow-host, tercet]
    environment: *cluster
    ports: ["127.0.0.1:8092:8092"]
    volumes: ["token:/var/lib/tercet-token"]
    healthcheck:
      test: [CMD, tercet, faults]
      interval: 2s
      start_period: 10s

volumes:
  controller-1:
  controller-2:
  controller-3:
  kafka-1:
  kafka-2:
  kafka-3:
  notes:
  token:
