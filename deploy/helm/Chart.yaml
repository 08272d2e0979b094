apiVersion: v2
name: schemacar
description: Keeps a signed mirror of a schema registry, and injects a sidecar that serves it into labelled pods, with no webhook.
version: 0.2.0
kubeVersion: ">=1.34.0-0"
