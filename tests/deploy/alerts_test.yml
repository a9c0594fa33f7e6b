# For `promtool test rules`. Each alert fires for the daemon "bad", and not for its near miss "good".
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="aethergraph", instance="bad"}', values: 0x30}
      - {series: 'up{job="aethergraph", instance="good"}', values: 1x28 0 0}
      - {series: 'up{job="aethergraph", instance="bad", zone="b"}', values: 1x30}
      - {series: 'up{job="aethergraph", instance="good", zone="b"}', values: 1x30}
      - {series: 'aethergraph_store_epoch{job="aethergraph", instance="good", zone="b"}', values: _x15 7x15}
      - {series: 'up{job="other", instance="good"}', values: 0x30}
      - {series: 'aethergraph_store_failures_total{instance="bad"}', values: 0x29 1}
      - {series: 'aethergraph_store_failures_total{instance="good"}', values: 0x30}
      - {series: 'aethergraph_checkpoint_failed_total{instance="bad"}', values: 0x9 1x20}
      - {series: 'aethergraph_checkpoint_completed_total{instance="bad"}', values: 5x30}
      - {series: 'aethergraph_checkpoint_failed_total{instance="good"}', values: 0x9 1x20}
      - {series: 'aethergraph_checkpoint_completed_total{instance="good"}', values: 5x19 6x10}
      - {series: 'aethergraph_rpc_calls_total{instance="bad", code="OK"}', values: 0+900x30}
      - {series: 'aethergraph_rpc_calls_total{instance="bad", code="DATA_LOSS"}', values: _x29 1}
      - {series: 'aethergraph_rpc_calls_total{instance="bad", code="RESOURCE_EXHAUSTED"}', values: 0+60x30}
      - {series: 'aethergraph_rpc_calls_total{instance="bad", code="UNAUTHENTICATED"}', values: 0+4x30}
      - {series: 'aethergraph_rpc_calls_total{instance="bad", code="PERMISSION_DENIED"}', values: 0+4x30}
      - {series: 'aethergraph_rpc_calls_total{instance="good", code="OK"}', values: 0+900x30}
      - {series: 'aethergraph_rpc_calls_total{instance="good", code="RESOURCE_EXHAUSTED"}', values: 0+40x30}
      - {series: 'aethergraph_rpc_calls_total{instance="good", code="UNAUTHENTICATED"}', values: 0+4x30}
      - {series: 'aethergraph_certificate_expiry_timestamp_seconds{instance="bad"}', values: 606000x30}
      - {series: 'aethergraph_certificate_expiry_timestamp_seconds{instance="good"}', values: 607000x30}
      - {series: 'aethergraph_credentials_stale{instance="bad"}', values: 0x20 1x9}
      - {series: 'aethergraph_credentials_stale{instance="good"}', values: 0x27 1x2}
      - {series: 'aethergraph_log_sync_seconds_bucket{instance="bad", le="0.25"}', values: 0+95x30}
      - {series: 'aethergraph_log_sync_seconds_bucket{instance="bad", le="1"}', values: 0+100x30}
      - {series: 'aethergraph_log_sync_seconds_bucket{instance="bad", le="+Inf"}', values: 0+100x30}
      - {series: 'aethergraph_log_sync_seconds_bucket{instance="good", le="0.25"}', values: 0+995x30}
      - {series: 'aethergraph_log_sync_seconds_bucket{instance="good", le="1"}', values: 0+1000x30}
      - {series: 'aethergraph_log_sync_seconds_bucket{instance="good", le="+Inf"}', values: 0+1000x30}
      - {series: 'aethergraph_ingest_lag_messages{instance="bad"}', values: 20000+10x30}
      - {series: 'aethergraph_ingest_lag_messages{instance="good"}', values: 90000-1000x30}
      - {series: 'aethergraph_ingest_stalled_seconds{instance="bad"}', values: 0+60x30}
      - {series: 'aethergraph_ingest_stalled_seconds{instance="good"}', values: 0+60x26 0 60 120 180}
      - {series: 'aethergraph_ingest_dropped_total{instance="good", cause="tombstone"}', values: 0+60x30}
      - {series: 'aethergraph_ingest_dropped_total{instance="bad", cause="overload"}', values: 0+1x30}
      - {series: 'aethergraph_ingest_dropped_total{instance="good", cause="repeat"}', values: 0+1x30}
      - {series: 'aethergraph_retention_failures_total{instance="bad"}', values: 0+60x30}
      - {series: 'aethergraph_retention_failures_total{instance="good"}', values: 0+60x9 540x20}
      - {series: 'aethergraph_replication_lag_seconds{instance="bad"}', values: 0+60x30}
      - {series: 'aethergraph_replication_lag_seconds{instance="good"}', values: 0x29 40}
      - {series: 'aethergraph_replication_parted{instance="bad"}', values: 0x29 1}
      - {series: 'aethergraph_replication_parted{instance="good"}', values: 0x30}
      - {series: 'aethergraph_replication_in_sync_members{instance="bad"}', values: 1x30}
      - {series: 'aethergraph_replication_in_sync_members{instance="good"}', values: 2x27 1x2}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AetherGraphDown", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphNotReady", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphWritesStopped", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphCheckpointsFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphCorruptData", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphOverloaded", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphCallsUnauthorized", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphCertificateExpiring", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphCredentialsStale", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphSlowSyncs", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphIngestBehind", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphIngestStalled", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphIngestDropping", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphRetentionFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphFollowerBehind", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphFollowerParted", instance="bad"}', value: 1}
          - {labels: '{alertname="AetherGraphNoMemberInSync", instance="bad"}', value: 1}
  # A pod that is deleted or cannot be scheduled is no target, so it has no `up` to be 0.
  - interval: 1m
    input_series:
      - {series: 'up{job="aethergraph", instance="gone"}', values: 1x10 stale}
      - {series: 'up{job="other", instance="good"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AetherGraphAbsent"}', value: 1}
