# For `tercet up --control-port 8092`. A cluster that asks for a token needs prometheus.token.yml instead.
global:
  # A node that hangs holds a scrape up for two seconds.
  scrape_interval: 3s
  evaluation_interval: 1s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tercet
    static_configs:
      - targets: ["localhost:8092"]
