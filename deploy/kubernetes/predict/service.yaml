# Unlike the headless Service, this sends requests only to pods that are ready.
apiVersion: v1
kind: Service
metadata:
  name: streamadj-predict
  labels:
    app.kubernetes.io/name: streamadj
spec:
  selector:
    app.kubernetes.io/name: streamadj
  ports:
    - {name: predict, port: 8080, targetPort: predict}
