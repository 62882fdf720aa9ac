apiVersion: v1
kind: Service
metadata:
  name: {{ include "qbeast-ingest.name" . }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
spec:
  # A pod that is not ready is the one whose status is wanted.
  publishNotReadyAddresses: true
  selector:
    {{- include "qbeast-ingest.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.port }}
      targetPort: http
