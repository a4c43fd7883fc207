{{- $name := include "violation-exporter.name" . }}
apiVersion: apps/v1
kind: Deployment
{{ include "violation-exporter.metadata" (list . "" nil) }}
spec:
  replicas: {{ .Values.replicas }}
  # An old Pod goes only when a new one can take over.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "violation-exporter.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "violation-exporter.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "violation-exporter.serviceAccount" . }}
      automountServiceAccountToken: true
      # The Service's own variables would begin with VIOLATION_EXPORTER_, as flags do.
      enableServiceLinks: false
      # Longer than --shutdown-timeout, so that the state is saved and the Lease released.
      terminationGracePeriodSeconds: 30
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if get $.Values $key }}
      {{- pick $.Values $key | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "violation-exporter.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: violation-exporter
          image: {{ include "violation-exporter.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/config/config.yaml
            - --name={{ $name }}
            - --identity=$(POD_NAME)
            - --state-namespace=$(POD_NAMESPACE)
            - --metrics-address=:8080
            {{- if include "violation-exporter.sharesPage" . }}
            - --ui-auth=kubernetes
            - --ui-address=:8081
            - --ui-peer-address=:8082
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- $memory := ((.Values.resources).limits).memory }}
            {{- range .Values.extraEnv }}
            {{- if eq .name "GOMEMLIMIT" }}{{ $memory = "" }}{{ end }}
            {{- end }}
            {{- with $memory }}
            - name: GOMEMLIMIT
              value: {{ include "violation-exporter.goMemoryLimit" . | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            {{- if include "violation-exporter.sharesPage" . }}
            - {name: ui, containerPort: 8081}
            - {name: ui-peer, containerPort: 8082}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- range $key := list "resources" "securityContext" }}
          {{- if get $.Values $key }}
          {{- pick $.Values $key | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole folders: the kubelet does not update a file that is mounted by subPath.
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            {{- range $i, $secret := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Values.existingConfigMap | default (printf "%s-config" $name) | quote }}}
        {{- range $i, $secret := .Values.secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
