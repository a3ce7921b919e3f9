# Resight on Elasticsearch. docs/deployment.md has the steps.
name: resight

x-resight: &resight
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  environment:
    RESIGHT_ES_PASSWORD: ${ELASTIC_PASSWORD:?choose a password for Elasticsearch}
    RESIGHT_WRITE_TOKENS: ${RESIGHT_WRITE_TOKENS:?make one with openssl rand -hex 16}
    RESIGHT_READ_TOKENS: ${RESIGHT_READ_TOKENS:-}
  volumes:
    - collection:/collection
    - cache:/cache
    - ${MEDIA:?name the folder of photographs and video}:/media:ro
  depends_on:
    elasticsearch:
      condition: service_healthy

services:
  elasticsearch:
    image: elasticsearch:9.1.5
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD}
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      test: ["CMD-SHELL", "curl -fsu \"elastic:$$ELASTIC_PASSWORD\" localhost:9200/_cluster/health?wait_for_status=yellow"]
      interval: 10s
      timeout: 40s
      start_period: 120s
    restart: unless-stopped

  server:
    <<: *resight
    ports:
      - 127.0.0.1:8000:8000
    restart: unless-stopped

  index:
    <<: *resight
    profiles: [tools]
    command: ["index", "/media", "--engine", "http://elasticsearch:9200"]
    healthcheck:
      disable: true

volumes:
  collection:
  cache:
  elasticsearch:
