# Three nodes on one broker and one ClickHouse, to try a cluster out. The nodes listen on 127.0.0.1:8420-8422.
#   docker compose up --build -d
#   docker compose exec node1 permille key create --role admin
x-node: &node
  build: .
  restart: unless-stopped # a node exits if Kafka is not up yet
  depends_on: [kafka, clickhouse]
  environment:
    PERMILLE_KAFKA: kafka:9092
    PERMILLE_CLICKHOUSE: http://permille:${CLICKHOUSE_PASSWORD:-permille}@clickhouse:8123

services:
  node1: {<<: *node, ports: ["127.0.0.1:8420:8420"]}
  node2: {<<: *node, ports: ["127.0.0.1:8421:8420"]}
  node3: {<<: *node, ports: ["127.0.0.1:8422:8420"]}

  kafka:
    image: apache/kafka:4.4.0
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    volumes: ["clickhouse:/var/lib/clickhouse"]
    environment:
      CLICKHOUSE_USER: permille
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-permille}

volumes: {kafka: {}, clickhouse: {}}
