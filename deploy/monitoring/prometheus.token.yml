# For either Compose file, or any other cluster that asks for a token. Put that in the file `token` beside this one.
global:
  # A node that hangs holds a scrape up for two seconds.
  scrape_interval: 3s
  evaluation_interval: 1s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tercet
    authorization: { credentials_file: token }
    static_configs:
      - targets: ["localhost:8092"]
