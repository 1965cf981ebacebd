# For `tercet up --control-port 8092`, or either Compose file.
global:
  # A node that hangs holds a scrape up for two seconds.
  scrape_interval: 3s
  evaluation_interval: 1s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tercet
    # The Compose files' token. A cluster on loopback needs none, and ignores it.
    authorization: { credentials: local-development-only }
    static_configs:
      - targets: ["localhost:8092"]
