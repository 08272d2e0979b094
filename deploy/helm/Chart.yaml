apiVersion: v2
name: schemacar
description: Injects the schemacar sidecar into labelled pods with a MutatingAdmissionPolicy, and no webhook.
version: 0.1.0
kubeVersion: ">=1.34.0-0"
