# Stands in for your application. It asks the sidecar for the list of subjects once a minute.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  labels:
    schemacar/inject: "true"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: orders
  template:
    metadata:
      labels:
        app.kubernetes.io/name: orders
    spec:
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, 'while wget -qO- "$SCHEMA_REGISTRY_URL/subjects"; do echo; sleep 60; done']
          env:
            - {name: SCHEMA_REGISTRY_URL, value: "http://localhost:8081"}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
