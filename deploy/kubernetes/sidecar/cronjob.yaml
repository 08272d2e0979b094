# workload.yaml, two levels deeper. A test keeps the two, and the Helm chart, the same.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: any
spec:
  jobTemplate:
    spec:
      template:
        metadata:
          labels:
            schemacar/inject: "true"
        spec:
          initContainers:
            - name: schemacar
              image: schemacar
              restartPolicy: Always
              args:
                - serve
                - --admin-listen=:9081
                - --cache-dir=/var/cache/schemacar
              envFrom:
                - configMapRef: {name: schemacar}
              env:
                - name: SCHEMACAR_REGISTRY
                  valueFrom:
                    configMapKeyRef: {name: schemacar, key: SCHEMACAR_REGISTRY}
                - name: GOMEMLIMIT
                  value: 200MiB
              ports:
                - {name: schemacar-admin, containerPort: 9081}
              startupProbe:
                httpGet: {path: /readyz, port: 9081}
                periodSeconds: 1
                failureThreshold: 120
              livenessProbe:
                httpGet: {path: /healthz, port: 9081}
                timeoutSeconds: 5
                failureThreshold: 6
              resources:
                requests: {cpu: 10m, memory: 32Mi}
                limits: {cpu: "1", memory: 256Mi}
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
                - {name: schemacar-bundles, mountPath: /etc/schemacar/bundles, readOnly: true}
                - {name: schemacar-mirror, mountPath: /etc/schemacar/mirror, readOnly: true}
                - {name: schemacar-trust, mountPath: /etc/schemacar/trust, readOnly: true}
                - {name: schemacar-credentials, mountPath: /etc/schemacar/credentials, readOnly: true}
                - {name: schemacar-cache, mountPath: /var/cache/schemacar}
                - {name: schemacar-tls, mountPath: /etc/schemacar/tls}
          volumes:
            - name: schemacar-bundles
              configMap: {name: schemacar-bundles, optional: true}
            - name: schemacar-mirror
              configMap: {name: schemacar-mirror, optional: true}
            - name: schemacar-trust
              configMap: {name: schemacar-trust, optional: true}
            - name: schemacar-credentials
              secret: {secretName: schemacar-credentials, optional: true}
            - name: schemacar-cache
              emptyDir: {sizeLimit: 2Gi}
            - name: schemacar-tls
              emptyDir: {sizeLimit: 1Mi}
