apiVersion: v1
kind: Service
{{ include "violation-exporter.metadata" (list . "" nil) }}
spec:
  # Headless, since each replica has metrics of its own.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "violation-exporter.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
