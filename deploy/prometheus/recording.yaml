# Recording rules for schemacar. They expect a `workload` label on each scraped
# target; where there is none, `job` tells workloads apart. The alerts and the
# dashboard do not depend on them.
groups:
  - name: schemacar.recording
    rules:
      # Running pods that hold a version, however many ways they came by it.
      - record: workload_version:schemacar_schema_in_use:pods
        expr: count by (job, namespace, workload, subject, version) (max without (id, via) (schemacar_schema_in_use))

      - record: workload_source:schemacar_requests:rate5m
        expr: sum by (job, namespace, workload, source) (rate(schemacar_requests_total[5m]))

      - record: workload_reason:schemacar_rejections:rate5m
        expr: sum by (job, namespace, workload, reason) (rate(schemacar_rejections_total[5m]))

      # The share of answers from a bundle or the cache that are not stale. No series while there are no requests.
      - record: workload:schemacar_local_answers:ratio_rate5m
        expr: |
          sum by (job, namespace, workload) (rate(schemacar_requests_total{source!~"upstream|stale"}[5m]))
          / (sum by (job, namespace, workload) (rate(schemacar_requests_total[5m])) > 0)

      - record: workload_source:schemacar_request_duration_seconds:p99_rate5m
        expr: histogram_quantile(0.99, sum by (job, namespace, workload, source, le) (rate(schemacar_request_duration_seconds_bucket[5m]))) >= 0
