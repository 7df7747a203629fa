# Two toolrouter processes behind Caddy, with Valkey and a separate model server.
#   SITE=/var/www/html MODEL=/srv/models/Qwen3-8B-Q4_K_M.gguf docker compose up --build
name: toolrouter

services:
  proxy:
    image: caddy:2
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./compose.Caddyfile:/etc/caddy/Caddyfile:ro"]
    networks: [inside]
    restart: unless-stopped

  one: &toolrouter
    build: ../..
    environment:
      TOOLROUTER_SOURCES: /site
      TOOLROUTER_MODEL_URL: http://model:8080/v1
      TOOLROUTER_REDIS_URL: redis://valkey:6379/0
      TOOLROUTER_SLOTS: "2" # For both processes together. Equal to --parallel below.
      TOOLROUTER_TRUSTED_PROXIES: 172.29.83.0/24
      TOOLROUTER_LOG_FORMAT: json
    volumes: ["${SITE:?Set SITE to the folder of pages}:/site:ro", "one:/data", "models:/models"]
    networks: [inside]
    stop_grace_period: 75s # Above `deadline`.
    restart: unless-stopped

  two:
    <<: *toolrouter
    volumes: ["${SITE}:/site:ro", "two:/data", "models:/models"]

  valkey:
    image: valkey/valkey:8
    # It must not forget, after a crash, that an action has already run.
    command: valkey-server --appendonly yes --appendfsync always
    volumes: ["valkey:/data"]
    networks: [inside]
    restart: unless-stopped

  model:
    image: ghcr.io/ggml-org/llama.cpp:server
    # The file keeps its name, which tells the languages that the model writes. The two slots
    # share the context; a small model uses only 4096 of it.
    command: --model "/models/${MODEL}" --host 0.0.0.0 --port 8080 --parallel 2 --ctx-size 16384 --cache-ram 0
    volumes: ["${MODEL:?Set MODEL to a GGUF file}:/models/${MODEL}:ro"]
    networks: [inside]
    restart: unless-stopped

networks:
  inside:
    ipam:
      config: [{ subnet: 172.29.83.0/24 }]

volumes: { one: {}, two: {}, models: {}, valkey: {} }
