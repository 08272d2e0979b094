# promtool test rules deploy/prometheus/rules_test.yaml
# Each alert is shown to fire for a pod that has the fault, and not for one that is well.
rule_files: [alerts.yaml, recording.yaml]
evaluation_interval: 1m

tests:
  - name: the registry is down for longer than a blip
    interval: 1m
    input_series:
      - {series: 'schemacar_upstream_up{job="j", instance="a"}', values: 1 0x20}
      - {series: 'schemacar_upstream_data_lost{job="j", instance="a"}', values: 0x21}
      - {series: 'schemacar_upstream_up{job="j", instance="b"}', values: 1 0x20}
      - {series: 'schemacar_upstream_up{job="blip", instance="c"}', values: 1x5 0 0 1x13}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate, severity, job) (ALERTS{alertstate="firing"})', eval_time: 4m}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="SchemacarRegistryDown"}', value: 1}]}

  - name: lost data fires at once, is not also an outage, and ends with the restore
    interval: 1m
    input_series:
      - {series: 'schemacar_upstream_up{job="j", namespace="lost", instance="a"}', values: 1 0x14 1x5}
      - {series: 'schemacar_upstream_data_lost{job="j", namespace="lost", instance="a"}', values: 0 1x14 0x5}
      - {series: 'schemacar_upstream_up{job="j", namespace="down", instance="b"}', values: 1 0x14 1x5}
      - {series: 'schemacar_upstream_data_lost{job="j", namespace="down", instance="b"}', values: 0x21}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m}
      - expr: count by (alertname, namespace, severity) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{alertname="SchemacarRegistryLostData", namespace="lost", severity="critical"}', value: 1}]
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SchemacarRegistryLostData", namespace="lost"}', value: 1}
          - {labels: '{alertname="SchemacarRegistryDown", namespace="down"}', value: 1}
      - {expr: *firing, eval_time: 17m}

  - name: credentials are refused for longer than a rotation takes
    interval: 1m
    input_series:
      - {series: 'schemacar_upstream_refusing{job="j", instance="a", workload="expired"}', values: 0 1x20}
      - {series: 'schemacar_upstream_refusing{job="j", instance="b", workload="rotated"}', values: 0 1x4 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="SchemacarCredentialsRefused", workload="expired"}', value: 1}]}

  - name: requests fail because the registry has lost data, or has rebound an id
    interval: 1m
    input_series:
      - {series: 'schemacar_rejections_total{job="j", instance="a", workload="registers", reason="data_lost"}', values: 0 1x10}
      - {series: 'schemacar_rejections_total{job="j", instance="b", workload="reads", reason="drift"}', values: 0 1x10}
      - {series: 'schemacar_rejections_total{job="j", instance="c", workload="sloppy", reason="bad_request"}', values: 0 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="SchemacarRequestsFailing", workload="registers"}', value: 1}
          - {labels: '{alertname="SchemacarRequestsFailing", workload="reads"}', value: 1}

  - name: requests fail in a running pod, and in one before its first scrape
    interval: 1m
    input_series:
      - {series: 'schemacar_rejections_total{job="j", instance="a", workload="running", reason="unavailable"}', values: 0x59 3x30}
      - {series: 'process_start_time_seconds{job="j", instance="a", workload="running"}', values: 0x90}
      - {series: 'schemacar_rejections_total{job="j", instance="b", workload="new", reason="unavailable"}', values: _x60 1x30}
      - {series: 'process_start_time_seconds{job="j", instance="b", workload="new"}', values: _x60 3590x30}
      - {series: 'schemacar_rejections_total{job="j", instance="c", workload="long-ago", reason="unavailable"}', values: 5x90}
      - {series: 'process_start_time_seconds{job="j", instance="c", workload="long-ago"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 64m
        exp_samples:
          - {labels: '{alertname="SchemacarRequestsFailing", workload="running"}', value: 1}
          - {labels: '{alertname="SchemacarRequestsFailing", workload="new"}', value: 1}
      - {expr: *firing, eval_time: 80m}

  - name: stale answers
    interval: 1m
    input_series:
      - {series: 'schemacar_requests_total{job="j", instance="a", workload="running", route="version", source="stale", code="200"}', values: 0x5 1x30}
      - {series: 'schemacar_requests_total{job="j", instance="b", workload="new", route="version", source="stale", code="200"}', values: _x5 1x30}
      - {series: 'process_start_time_seconds{job="j", instance="b", workload="new"}', values: _x5 290x30}
      - {series: 'schemacar_requests_total{job="j", instance="c", workload="well", route="version", source="bundle", code="200"}', values: 0+9x35}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="SchemacarStaleAnswers", workload="running"}', value: 1}
          - {labels: '{alertname="SchemacarStaleAnswers", workload="new"}', value: 1}
      - {expr: *firing, eval_time: 30m}

  - name: unknown versions are asked for, and a retired one is written
    interval: 1m
    input_series:
      - {series: 'schemacar_rejections_total{job="j", instance="a", workload="early", reason="unknown_version"}', values: 0x2 1x30}
      - {series: 'schemacar_rejections_total{job="j", instance="a", workload="early", reason="unknown_subject"}', values: 0x32}
      - {series: 'schemacar_rejections_total{job="j", instance="b", workload="late", reason="retired"}', values: 0+1x32}
      - {series: 'schemacar_rejections_total{job="j", instance="b", workload="late", reason="bad_request"}', values: 0+1x32}
      - {series: 'schemacar_rejections_total{job="j", instance="c", workload="new", reason="unknown_schema"}', values: _x2 1x30}
      - {series: 'schemacar_rejections_total{job="j", instance="c", workload="new", reason="candidate"}', values: _x2 1x30}
      - {series: 'process_start_time_seconds{job="j", instance="c", workload="new"}', values: _x2 110x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="SchemacarUnknownSchemaRequested", workload="early", reason="unknown_version"}', value: 1}
          - {labels: '{alertname="SchemacarUnknownSchemaRequested", workload="new", reason="unknown_schema"}', value: 1}
          - {labels: '{alertname="SchemacarWriteRefused", workload="late", reason="retired"}', value: 1}
          - {labels: '{alertname="SchemacarWriteRefused", workload="new", reason="candidate"}', value: 1}

  - name: in use but not bundled, except where there is no bundle at all
    interval: 1m
    input_series:
      - {series: 'schemacar_unbundled_in_use{job="j", instance="a", workload="billing", subject="orders-value"}', values: 2x70}
      - {series: 'schemacar_bundle_info{job="j", instance="a", workload="billing", name="orders"}', values: 1x70}
      - {series: 'schemacar_unbundled_in_use{job="j", instance="b", workload="cache-only", subject="orders-value"}', values: 2x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 50m}
      - expr: *firing
        eval_time: 65m
        exp_samples: [{labels: '{alertname="SchemacarInUseButNotBundled", workload="billing", subject="orders-value"}', value: 1}]

  - name: readiness is unknown, other than in an idle pod, and a pin lags for a day
    interval: 1m
    input_series:
      - {series: 'schemacar_outage_readiness{job="j", instance="a", workload="busy", verdict="unknown"}', values: 1x70}
      - {series: 'schemacar_schema_in_use{job="j", instance="a", workload="busy", subject="s"}', values: 1x70}
      - {series: 'schemacar_bundle_info{job="j", instance="a", workload="busy", name="n"}', values: 1x70}
      - {series: 'schemacar_outage_readiness{job="j", instance="b", workload="idle", verdict="unknown"}', values: 1x70}
      - {series: 'schemacar_bundle_info{job="j", instance="b", workload="idle", name="n"}', values: 1x70}
      - {series: 'schemacar_unbundled_in_use{job="j", instance="b", workload="idle"}', values: 0x70}
      - {series: 'schemacar_pin_lag_versions{job="j", instance="a", workload="busy", subject="s"}', values: 2x1450}
    promql_expr_test:
      - {expr: *firing, eval_time: 65m, exp_samples: [{labels: '{alertname="SchemacarReadinessUnknown", workload="busy"}', value: 1}]}
      - {expr: *firing, eval_time: 1445m, exp_samples: [{labels: '{alertname="SchemacarPinLags", workload="busy", subject="s"}', value: 1}]}

  - name: a bundle stays refused
    interval: 1m
    input_series:
      - {series: 'schemacar_bundle_failing_sources{job="j", instance="a", workload="billing"}', values: 1x20}
      - {series: 'schemacar_bundle_failing_sources{job="j", instance="b", workload="repaired"}', values: 1x5 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="SchemacarBundleRefused", workload="billing"}', value: 1}]}

  - name: bundles expire
    interval: 1m
    input_series:
      - {series: 'schemacar_bundle_expiry_timestamp_seconds{job="j", instance="a", name="soon"}', values: 87300x20}
      - {series: 'schemacar_bundle_expiry_timestamp_seconds{job="j", instance="a", name="past"}', values: 60x20}
      - {series: 'schemacar_bundle_expiry_timestamp_seconds{job="j", instance="a", name="fresh"}', values: 900000x20}
    alert_rule_test:
      - alertname: SchemacarBundleExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, name: soon}
            exp_annotations:
              summary: Bundle soon expires in 1d 0h 0m 0s.
              description: &renew It is still served, but whatever should renew it has stopped. Repair that job, and publish a new bundle.
          - exp_labels: {severity: warning, job: j, name: past}
            exp_annotations: {summary: Bundle past has expired., description: *renew}

  - name: a listener's certificate expires
    interval: 1m
    input_series:
      - {series: 'schemacar_listener_certificate_expiry_timestamp_seconds{job="j", instance="a", workload="soon"}', values: 500000x20}
      - {series: 'schemacar_listener_certificate_expiry_timestamp_seconds{job="j", instance="b", workload="fresh"}', values: 900000x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="SchemacarCertificateExpiring", workload="soon"}', value: 1}]}

  - name: pods differ for longer than a rollout takes
    interval: 1m
    input_series:
      - {series: 'schemacar_bundle_info{job="j", instance="a", workload="stuck", name="orders", digest="1"}', values: 1x40}
      - {series: 'schemacar_bundle_info{job="j", instance="b", workload="stuck", name="orders", digest="2"}', values: 1x40}
      - {series: 'schemacar_bundle_info{job="j", instance="d", workload="rolling", name="mirror", digest="3"}', values: 1x40}
      - {series: 'schemacar_bundle_info{job="j", instance="e", workload="rolling", name="mirror", digest="4"}', values: 1x40}
      - {series: 'schemacar_bundle_info{job="j", instance="c", workload="rolling", name="orders", digest="1"}', values: 1x10 stale}
      - {series: 'schemacar_bundle_info{job="j", instance="d", workload="rolling", name="orders", digest="2"}', values: 1x40}
      - {series: 'schemacar_bundle_info{job="j", instance="e", workload="rolling", name="orders", digest="2"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 35m, exp_samples: [{labels: '{alertname="SchemacarBundlesDiffer", workload="stuck", name="orders"}', value: 1}]}

  - name: drift fires at once
    interval: 1m
    input_series:
      - {series: 'schemacar_drift{job="j", instance="a", workload="billing"}', values: 0 2}
      - {series: 'schemacar_drift{job="j", instance="b", workload="well"}', values: 0 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m}
      - {expr: *firing, eval_time: 1m, exp_samples: [{labels: '{alertname="SchemacarDrift", workload="billing"}', value: 1}]}

  - name: overflow
    interval: 1m
    input_series:
      - {series: 'schemacar_schema_in_use{job="j", instance="a", workload="browser", subject="__overflow__"}', values: 1x20}
      - {series: 'schemacar_schema_in_use{job="j", instance="b", workload="well", subject="orders-value", version="1"}', values: 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="SchemacarUsageOverflow", workload="browser"}', value: 1}]}

  - name: a mirror grows old, which a release may
    interval: 5m
    input_series:
      - {series: 'schemacar_bundle_observed_timestamp_seconds{job="j", namespace="stuck", instance="a", name="mirror"}', values: 0x48}
      - {series: 'schemacar_bundle_observed_timestamp_seconds{job="j", namespace="well", instance="b", name="mirror"}', values: 0x12 3600x11 7200x11 10800x11}
      - {series: 'schemacar_bundle_observed_timestamp_seconds{job="j", namespace="well", instance="b", name="orders"}', values: 0x48}
    promql_expr_test:
      - {expr: *firing, eval_time: 180m}
      - {expr: *firing, eval_time: 200m, exp_samples: [{labels: '{alertname="SchemacarMirrorOld", namespace="stuck", name="mirror"}', value: 1}]}

  - name: the publisher's findings fire at once, and end with the restore
    interval: 1m
    input_series:
      - {series: 'schemacar_publish_failing{job="p", namespace="lost", instance="a", reason="data_lost"}', values: 0 1 0}
      - {series: 'schemacar_publish_failing{job="p", namespace="lost", instance="a", reason="drift"}', values: 0 0 0}
      - {series: 'schemacar_publish_failing{job="p", namespace="rebuilt", instance="b", reason="drift"}', values: 0 1 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m}
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="SchemacarPublisherFindsLostData", namespace="lost"}', value: 1}
          - {labels: '{alertname="SchemacarPublisherFindsDrift", namespace="rebuilt"}', value: 1}
      - {expr: *firing, eval_time: 2m}

  - name: a publisher fails or stalls, but not both, and not while a replica works
    interval: 1m
    input_series:
      - {series: 'schemacar_publish_failing{job="p", namespace="full", instance="a", reason="target"}', values: 1x40}
      - {series: 'schemacar_publish_failing{job="p", namespace="full", instance="a", reason="unavailable"}', values: 0x40}
      - {series: 'schemacar_publish_last_success_timestamp_seconds{job="p", namespace="full", instance="a"}', values: 0x40}
      - {series: 'schemacar_publish_failing{job="p", namespace="stalled", instance="b", reason="target"}', values: 0x40}
      - {series: 'schemacar_publish_last_success_timestamp_seconds{job="p", namespace="stalled", instance="b"}', values: 0x40}
      - {series: 'schemacar_publish_failing{job="p", namespace="two", instance="c", reason="unavailable"}', values: 1x40}
      - {series: 'schemacar_publish_failing{job="p", namespace="two", instance="d", reason="unavailable"}', values: 0x40}
      - {series: 'schemacar_publish_last_success_timestamp_seconds{job="p", namespace="two", instance="c"}', values: 0x40}
      - {series: 'schemacar_publish_last_success_timestamp_seconds{job="p", namespace="two", instance="d"}', values: 0+60x40}
      - {series: 'schemacar_publish_failing{job="p", namespace="blip", instance="e", reason="unavailable"}', values: 1x5 0x35}
    alert_rule_test:
      - alertname: SchemacarPublisherFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: p, namespace: full, reason: target}
            exp_annotations:
              summary: The publisher cannot write the mirror.
              description: >-
                Pods keep the last mirror, which lacks what was registered since. The publisher's log has the cause, such as
                refused credentials or a ConfigMap that is full.
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="SchemacarPublisherFailing", namespace="full", reason="target"}', value: 1}
          - {labels: '{alertname="SchemacarPublisherStalled", namespace="stalled"}', value: 1}

  - name: a mirror lacks subjects, or nears a ConfigMap's limit
    interval: 1m
    input_series:
      - {series: 'schemacar_publish_skipped_subjects{job="p", namespace="skips", instance="a"}', values: 2x40}
      - {series: 'schemacar_publish_skipped_subjects{job="p", namespace="near", instance="b"}', values: 0x40}
      - {series: 'schemacar_publish_bundle_bytes{job="p", namespace="skips", instance="a"}', values: 500000x40}
      - {series: 'schemacar_publish_bundle_bytes{job="p", namespace="near", instance="b"}', values: 900000x40}
      - {series: 'schemacar_publish_bundle_bytes{job="p", namespace="oci", instance="c"}', values: 5000000x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="SchemacarPublisherSkipsSubjects", namespace="skips"}', value: 1}
          - {labels: '{alertname="SchemacarMirrorNearlyFull", namespace="near"}', value: 1}

  - name: recording rules
    interval: 1m
    input_series:
      - {series: 'schemacar_schema_in_use{instance="a", subject="s", version="1", id="7", via="id"}', values: 1x10}
      - {series: 'schemacar_schema_in_use{instance="a", subject="s", version="1", id="7", via="lookup"}', values: 1x10}
      - {series: 'schemacar_schema_in_use{instance="b", subject="s", version="1", id="7", via="id"}', values: 1x10}
      - {series: 'schemacar_requests_total{instance="a", source="bundle"}', values: 0+180x10}
      - {series: 'schemacar_requests_total{instance="a", source="upstream"}', values: 0+60x10}
      - {series: 'schemacar_rejections_total{instance="a", reason="limit"}', values: 0+120x10}
      - {series: 'schemacar_request_duration_seconds_bucket{instance="a", source="bundle", le="1"}', values: 0+6000x10}
      - {series: 'schemacar_request_duration_seconds_bucket{instance="a", source="bundle", le="+Inf"}', values: 0+6000x10}
    promql_expr_test:
      - expr: '{__name__=~"workload.*"}'
        eval_time: 10m
        exp_samples:
          - {labels: 'workload_version:schemacar_schema_in_use:pods{subject="s", version="1"}', value: 2}
          - {labels: 'workload_source:schemacar_requests:rate5m{source="bundle"}', value: 3}
          - {labels: 'workload_source:schemacar_requests:rate5m{source="upstream"}', value: 1}
          - {labels: 'workload_reason:schemacar_rejections:rate5m{reason="limit"}', value: 2}
          - {labels: 'workload:schemacar_local_answers:ratio_rate5m', value: 0.75}
          - {labels: 'workload_source:schemacar_request_duration_seconds:p99_rate5m{source="bundle"}', value: 0.99}
