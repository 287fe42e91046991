# Scrape every host: each reports its own work, and the whole fleet's queue.
# Give each namespace a job of its own, since the alerts group by job.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: turnq
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/turnq.token # Holds the api_token.
    static_configs:
      - targets: ["127.0.0.1:8750"]
