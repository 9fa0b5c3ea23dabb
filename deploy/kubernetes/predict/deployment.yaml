apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamadj
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: streamadj
  template:
    spec:
      containers:
        - name: daemon
          env:
            - {name: STREAMADJ_PREDICT_HOST, value: 0.0.0.0}
            - {name: STREAMADJ_PREDICT_PORT, value: "8080"}
            - name: STREAMADJ_PREDICT_TOKEN
              valueFrom:
                secretKeyRef: {name: streamadj-predict, key: token}
          ports:
            - {name: predict, containerPort: 8080}
