# docker compose -f deploy/compose.yaml up --build, then open http://localhost:3000
# A demonstration: one broker, no TLS, no logins, and so every port on loopback.
name: streamadj

x-streamadj: &streamadj
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The feed never ends. The daemon's state topic sets its own retention.
      KAFKA_LOG_RETENTION_HOURS: 6
      KAFKA_LOG_ROLL_HOURS: 1
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      start_period: 1m
    restart: unless-stopped

  feed:
    <<: *streamadj
    command: >-
      feed --demo 60000 --loop --rate 200 --bootstrap kafka:19092
      --topic speeches --labels-topic speech-labels --label-delay 15s
    depends_on:
      kafka:
        condition: service_healthy

  # It exits, and is started again, until the feed has made the input topics. --scale daemon=3 adds standbys.
  daemon:
    <<: *streamadj
    environment:
      STREAMADJ_PREDICT_HOST: 0.0.0.0
      STREAMADJ_PREDICT_PORT: 8080
      STREAMADJ_PREDICT_TOKEN: ${STREAMADJ_PREDICT_TOKEN:-demo}
    ports:
      - 127.0.0.1:8080-8084:8080 # One for each daemon: see `docker compose port daemon 8080`.
    volumes:
      - ./demo.toml:/etc/streamadj/streamadj.toml:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      start_period: 2m
    stop_grace_period: 1m
    depends_on:
      kafka:
        condition: service_healthy
      feed:
        condition: service_started

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamadj.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/streamadj.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/streamadj.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/streamadj.json:ro
    depends_on:
      - prometheus
    restart: unless-stopped

volumes:
  kafka:
  prometheus:
