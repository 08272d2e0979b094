# - One replica is enough: pods keep the last mirror while it is away. Two do no harm, so an update may overlap.
# - It trusts only the keys in its own Secret. `schemacar bundle restore` in this pod reads the same variables.
# - Service links are off, since a Service named schemacar would add variables that start with SCHEMACAR_.
# - GOMEMLIMIT is about four fifths of the memory limit. Change them together.

apiVersion: apps/v1
kind: Deployment
metadata:
  name: schemacar-publisher
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: schemacar-publisher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: schemacar-publisher
    spec:
      serviceAccountName: schemacar-publisher
      automountServiceAccountToken: true
      enableServiceLinks: false
      containers:
        - name: publisher
          image: schemacar
          args:
            - bundle
            - publish
            - --key=/etc/schemacar/key/mirror.key
            - --admin-listen=:9081
            - --every=30s
            - --to=configmap:$(NAMESPACE)/schemacar-mirror
          envFrom:
            - configMapRef: {name: schemacar}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: SCHEMACAR_TRUST, value: /etc/schemacar/key}
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: schemacar-admin, containerPort: 9081}
          readinessProbe:
            httpGet: {path: /readyz, port: 9081}
          livenessProbe:
            httpGet: {path: /healthz, port: 9081}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: key, mountPath: /etc/schemacar/key, readOnly: true}
            - {name: credentials, mountPath: /etc/schemacar/credentials, readOnly: true}
      volumes:
        - name: key
          secret: {secretName: schemacar-mirror-key}
        - name: credentials
          secret: {secretName: schemacar-credentials, optional: true}
