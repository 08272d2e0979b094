# Alerts for schemacar. Each says what to do; docs/monitoring.md explains them.
groups:
  - name: schemacar.alerts
    rules:
      # A registry that has lost data counts as down too, but that has the next alert.
      - alert: SchemacarRegistryDown
        expr: count by (job, namespace) (schemacar_upstream_up == 0 unless schemacar_upstream_data_lost == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sidecars cannot reach the schema registry."
          description: >-
            Bundled and cached schemas are still served. Restore the registry, or the way to it, and hold back releases
            that need a schema which no bundle holds. /status on a sidecar's admin listener shows the state of the registry.

      # No delay: whoever registers without a sidecar takes an id that stored messages carry.
      - alert: SchemacarRegistryLostData
        expr: count by (job, namespace) (schemacar_upstream_data_lost == 1)
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} sidecars find that the schema registry has lost data."
          description: >-
            It lacks bundled ids, and no delete explains that. Sidecars serve what they hold and refuse new registrations.
            Stop all other registrations now, since they would take the lost ids. Check that --upstream names the right
            registry. Then `schemacar bundle restore` writes the mirror, or your bundles, back under the old ids.

      # The delay outlasts the rotation of a secret.
      - alert: SchemacarCredentialsRefused
        expr: count by (job, namespace, workload) (schemacar_upstream_refusing == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The schema registry refuses the credentials of {{ $value }} sidecars of {{ or $labels.workload $labels.job }}."
          description: >-
            What they hold is served without the registry's confirmation, and other requests get its 401 or 403. Renew the
            sidecar's credentials, or the application's if the sidecar has none, and let them read the subjects in use.

      # A client asks for a schema once, often before its pod's first scrape, and
      # increase() cannot see that. So a counter that is new and above zero counts too.
      - alert: SchemacarRequestsFailing
        expr: |
          sum by (job, namespace, workload) (
            increase(schemacar_rejections_total{reason=~"unavailable|data_lost|drift"}[10m]) > 0
            or (schemacar_rejections_total{reason=~"unavailable|data_lost|drift"} > 0 and ignoring (reason) time() - process_start_time_seconds < 600)
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.workload $labels.job }} got 503 for a schema that its sidecar lacks or cannot vouch for."
          description: >-
            The application cannot produce or consume those messages. The sidecar's log gives the cause. Restore the
            registry, or deliver a bundle that holds what /status on the sidecar's admin listener lists as not bundled.

      - alert: SchemacarStaleAnswers
        expr: |
          sum by (job, namespace, workload) (
            increase(schemacar_requests_total{source="stale"}[15m]) > 0
            or (schemacar_requests_total{source="stale"} > 0 and ignoring (route, source, code) time() - process_start_time_seconds < 900)
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.workload $labels.job }} was given a stale latest version or list."
          description: >-
            The registry did not answer, so a producer may be writing with an older version than the newest. Restore the
            registry before --max-stale ends these answers. Pin `active` in the bundle, and `latest` no longer needs the registry.

      - alert: SchemacarUnknownSchemaRequested
        expr: |
          sum by (job, namespace, workload, reason) (
            increase(schemacar_rejections_total{reason=~"unknown_.+"}[15m]) > 0
            or (schemacar_rejections_total{reason=~"unknown_.+"} > 0 and ignoring (reason) time() - process_start_time_seconds < 900)
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.workload $labels.job }} asked for something that does not exist ({{ $labels.reason }})."
          description: >-
            It was released before its schema, or reads messages written against another registry. The application's log
            names the subject or the id. Register and bundle that version, or roll the application back.

      - alert: SchemacarWriteRefused
        expr: |
          sum by (job, namespace, workload, reason) (
            increase(schemacar_rejections_total{reason=~"candidate|retired"}[10m]) > 0
            or (schemacar_rejections_total{reason=~"candidate|retired"} > 0 and ignoring (reason) time() - process_start_time_seconds < 600)
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.workload $labels.job }} tried to write with a {{ $labels.reason }} version."
          description: >-
            The bundle does not allow that version to be written, so the producer fails. Release the producer with the
            active version, or allow this one with `schemacar bundle reissue`.

      - alert: SchemacarInUseButNotBundled
        expr: |
          max by (job, namespace, workload, subject) (
            schemacar_unbundled_in_use > 0 and on (job, instance) schemacar_bundle_info
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A new pod of {{ or $labels.workload $labels.job }} would lack {{ $value }} answers{{ with $labels.subject }} about {{ . }}{{ end }} in an outage."
          description: >-
            Run `schemacar status` in a sidecar: it names each request, and what closes the gap. If the pod has a mirror, see why
            the publisher leaves them out. Otherwise it is mostly `schemacar bundle pull --used-by ADMIN_URL --keep OLD_BUNDLE`.

      # A pod that has asked for nothing is left out.
      - alert: SchemacarReadinessUnknown
        expr: |
          count by (job, namespace, workload) (
            schemacar_outage_readiness{verdict="unknown"} == 1
            and on (job, instance) schemacar_bundle_info and on (job, instance) schemacar_schema_in_use
          )
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} sidecars of {{ or $labels.workload $labels.job }} cannot tell whether a new pod would start in an outage."
          description: Run `schemacar status` in one of them. It says why, and what to do.

      - alert: SchemacarPinLags
        expr: max by (job, namespace, workload, subject) (schemacar_pin_lag_versions)
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ or $labels.workload $labels.job }} is pinned {{ $value }} versions below the latest of {{ $labels.subject }}."
          description: >-
            That is right during a rollout, or after a rollback. Otherwise release a bundle that has the latest version, and activate it.

      - alert: SchemacarBundleRefused
        expr: count by (job, namespace, workload) (schemacar_bundle_failing_sources > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} sidecars of {{ or $labels.workload $labels.job }} cannot load a bundle or a key."
          description: >-
            The last good bundle is still served, but a new pod may not start, or may give its producers 503. /status on
            the admin listener gives the cause. Check the bundle with `schemacar bundle verify`, and publish a good one
            with a higher sequence.

      - alert: SchemacarBundleExpiring
        expr: min by (job, namespace, name) (schemacar_bundle_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Bundle {{ $labels.name }} {{ if gt $value 0.0 }}expires in {{ humanizeDuration $value }}{{ else }}has expired{{ end }}."
          description: >-
            It is still served, but whatever should renew it has stopped. Repair that job, and publish a new bundle.

      - alert: SchemacarCertificateExpiring
        expr: min by (job, namespace, workload) (schemacar_listener_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of sidecars of {{ or $labels.workload $labels.job }} has under 7 days left."
          description: >-
            Once it expires, the application cannot connect to its sidecar. Replace the files of --listen-cert and
            --listen-key. If you have, the sidecar's log says why it does not use them.

      # A publisher signs at least hourly. A team's own release may be old and right, so it is left out.
      - alert: SchemacarMirrorOld
        expr: time() - min by (job, namespace, name) (schemacar_bundle_observed_timestamp_seconds{name=~"mirror.*"}) > 3 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Sidecars serve a bundle {{ $labels.name }} that is {{ humanizeDuration $value }} old."
          description: >-
            In an outage a new pod would lack what was registered since. Check that the publisher runs, and read its
            log. If it publishes, /status on a sidecar's admin listener shows why the release does not arrive.

      # The mirror of a busy registry is always on its way to some pod, and has the alert above.
      - alert: SchemacarBundlesDiffer
        expr: |
          count by (job, namespace, workload, registry, name) (
            count by (job, namespace, workload, registry, name, digest) (schemacar_bundle_info{name!~"mirror.*"})
          ) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Pods of {{ or $labels.workload $labels.job }} serve {{ $value }} different releases of bundle {{ $labels.name }}."
          description: >-
            They may disagree on `latest`. Find the pods with the lower sequence in schemacar_bundle_info, and read their
            /status. A ConfigMap that is mounted with subPath never updates.

      - alert: SchemacarDrift
        expr: max by (job, namespace, workload) (schemacar_drift) > 0
        labels: {severity: critical}
        annotations:
          summary: "The registry and the bundle of {{ or $labels.workload $labels.job }} disagree on {{ $value }} ids."
          description: >-
            Each of these ids gets 503. Either --upstream names the wrong registry, or it was rebuilt with other ids.
            `schemacar bundle verify --upstream` lists them. Restore the registry's ids, or, if no stored message
            carries the old ones, publish a bundle made with --supersede.

      - alert: SchemacarUsageOverflow
        expr: count by (job, namespace, workload) (schemacar_schema_in_use{subject="__overflow__"})
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} sidecars of {{ or $labels.workload $labels.job }} use more versions than they can list."
          description: >-
            Until these pods have left its window, `schemacar usage` calls no version unused. If the workload is a tool that
            browses the whole registry, stop scraping its usage series. Otherwise find out why it makes so many versions.

  - name: schemacar.publisher
    rules:
      - alert: SchemacarPublisherFindsLostData
        expr: max by (job, namespace) (schemacar_publish_failing{reason="data_lost"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The publisher finds that the schema registry has lost data.
          description: >-
            The last mirror stays in place, and holds the lost ids. Stop the registrations that pass no sidecar, since
            they would take those ids. Check that --upstream names the right registry, and run `schemacar bundle restore`.

      - alert: SchemacarPublisherFindsDrift
        expr: max by (job, namespace) (schemacar_publish_failing{reason="drift"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The schema registry has given an id of the mirror to another schema.
          description: >-
            The last mirror stays in place, and the publisher's log names the id. Either --upstream names the wrong registry,
            or it was rebuilt. Run `schemacar bundle restore` against an empty registry, or, if no stored message carries
            the old ids, publish once with --supersede.

      # Replicas count as one: the mirror is current while any of them succeeds.
      - alert: SchemacarPublisherFailing
        expr: min by (job, namespace, reason) (schemacar_publish_failing{reason=~"unavailable|target"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The publisher cannot {{ if eq $labels.reason "target" }}write the mirror{{ else }}read the schema registry{{ end }}.
          description: >-
            Pods keep the last mirror, which lacks what was registered since. The publisher's log has the cause, such as
            refused credentials or a ConfigMap that is full.

      - alert: SchemacarPublisherStalled
        expr: |
          time() - max by (job, namespace) (schemacar_publish_last_success_timestamp_seconds) > 900
          unless on (job, namespace) min by (job, namespace, reason) (schemacar_publish_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The publisher has completed no round for a long time.
          description: >-
            See whether its pod keeps restarting, as it does if it lacks memory. A first round of a large registry may
            also take this long. If --every is above 15 minutes, raise this alert's threshold.

      - alert: SchemacarPublisherSkipsSubjects
        expr: max by (job, namespace) (schemacar_publish_skipped_subjects) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The mirror lacks the changes of {{ $value }} subjects."
          description: >-
            They have neither outage cover nor a backup. The publisher's log names each, with the cause. Mend that,
            or leave the subject out with --exclude.

      # Past the limit, a ConfigMap raises SchemacarPublisherFailing, and other targets need no alert.
      - alert: SchemacarMirrorNearlyFull
        expr: max by (job, namespace) (schemacar_publish_bundle_bytes) / 1048576 > 0.8 <= 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The mirror takes {{ humanizePercentage $value }} of what a ConfigMap holds."
          description: >-
            If it is published to a ConfigMap, move it to an OCI registry before it is full. Otherwise do nothing.
