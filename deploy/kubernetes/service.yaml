# Headless, so that Prometheus finds every pod, by its DNS or through a ServiceMonitor.
apiVersion: v1
kind: Service
metadata:
  name: streamadj
  labels:
    app.kubernetes.io/name: streamadj
spec:
  clusterIP: None
  # A pod that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: streamadj
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
