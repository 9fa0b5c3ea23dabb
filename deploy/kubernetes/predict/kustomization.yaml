# Serves POST /predict at http://streamadj-predict:8080. The pods do not start without a token:
#   kubectl create secret generic streamadj-predict --from-literal=token="$(openssl rand -hex 32)"
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service.yaml
patches:
  - path: deployment.yaml
