apiVersion: 1
providers:
  - name: stream-trtd
    type: file
    options:
      path: /etc/grafana/dashboards
