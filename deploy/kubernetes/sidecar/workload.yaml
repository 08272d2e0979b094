apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        schemacar/inject: "true" # for the PodMonitor
    spec:
      initContainers:
        - name: schemacar
          image: schemacar
          restartPolicy: Always # a native sidecar: it starts before the application and stops after it
          args:
            - serve
            - --admin-listen=:9081 # the kubelet and Prometheus call the pod's address; the API stays on loopback
            - --cache-dir=/var/cache/schemacar
          envFrom:
            - configMapRef: {name: schemacar}
          env:
            - name: SCHEMACAR_REGISTRY # named here so that no pod starts without it
              valueFrom:
                configMapKeyRef: {name: schemacar, key: SCHEMACAR_REGISTRY}
            - name: GOMEMLIMIT # change it with the memory limit
              value: 100MiB
          ports:
            - {name: schemacar-admin, containerPort: 9081}
          # No readiness probe: a sidecar that has started stays ready, whatever the registry does.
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
            limits: {cpu: "1", memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: # never with subPath, which would stop updates
            - {name: schemacar-bundles, mountPath: /etc/schemacar/bundles, readOnly: true}
            - {name: schemacar-trust, mountPath: /etc/schemacar/trust, readOnly: true}
            - {name: schemacar-credentials, mountPath: /etc/schemacar/credentials, readOnly: true}
            - {name: schemacar-cache, mountPath: /var/cache/schemacar}
      volumes:
        - name: schemacar-bundles
          configMap: {name: schemacar-bundles, optional: true}
        - name: schemacar-trust
          configMap: {name: schemacar-trust, optional: true}
        - name: schemacar-credentials
          secret: {secretName: schemacar-credentials, optional: true}
        - name: schemacar-cache
          emptyDir: {sizeLimit: 512Mi}
