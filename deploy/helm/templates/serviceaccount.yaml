{{- $identity := dict }}
{{- with .Values.workloadIdentity }}
{{- range $key, $value := dict "eks.amazonaws.com/role-arn" .aws.roleArn "azure.workload.identity/client-id" .azure.clientId "azure.workload.identity/tenant-id" .azure.tenantId "iam.gke.io/gcp-service-account" .google.serviceAccount }}
{{- if $value }}
{{- $_ := set $identity $key $value }}
{{- end }}
{{- end }}
{{- if and .azure.tenantId (not .azure.clientId) }}
{{- fail "workloadIdentity.azure.tenantId needs clientId" }}
{{- end }}
{{- end }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "qbeast-ingest.serviceAccount" . }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
  {{- with merge $identity .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- else if $identity }}
{{- fail "workloadIdentity needs serviceAccount.create; annotate your own service account instead, as in docs/clouds.md" }}
{{- end }}
