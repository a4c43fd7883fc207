apiVersion: v1
kind: Namespace
metadata:
  name: violation-exporter
  labels:
    pod-security.kubernetes.io/enforce: restricted
