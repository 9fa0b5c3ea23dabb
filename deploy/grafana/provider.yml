apiVersion: 1
providers:
  - name: streamadj
    type: file
    options:
      path: /etc/grafana/dashboards
