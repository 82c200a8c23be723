global:
  scrape_interval: 5s

scrape_configs:
  - job_name: tradewind
    authorization: {credentials_file: /etc/tradewind-admin-token}
    static_configs:
      - targets: ["xds:9090", "extproc-1:9090", "extproc-2:9090"]
