# Scrape the daemons under the job name "aethergraph".
groups:
  - name: aethergraph
    rules:
      - alert: AetherGraphDown
        expr: up{job="aethergraph"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer.

      # A pod that is deleted or cannot be scheduled is no longer scraped, so it is never down.
      - alert: AetherGraphAbsent
        expr: absent(up{job="aethergraph"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no daemon.

      # The daemon answers from its start, but has metrics only once it serves.
      - alert: AetherGraphNotReady
        expr: up{job="aethergraph"} == 1 unless aethergraph_store_epoch
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The daemon is still opening its graph.

      # Not aethergraph_store_writable, which is also 0 for a daemon that is meant to be read-only.
      - alert: AetherGraphWritesStopped
        expr: aethergraph_store_failures_total > 0
        labels: {severity: critical}
        annotations:
          summary: The log could not be written. Reads go on; mend the disk and restart.

      - alert: AetherGraphCheckpointsFailing
        expr: |
          increase(aethergraph_checkpoint_failed_total[1h]) > 0
          unless increase(aethergraph_checkpoint_completed_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The log keeps growing, and recovery with it. Check the free space.

      # A code has no series until its first call, and increase() would miss that one.
      - alert: AetherGraphCorruptData
        expr: aethergraph_rpc_calls_total{code="DATA_LOSS"} > 0
        labels: {severity: critical}
        annotations:
          summary: A call met a damaged file. Restore a backup.

      - alert: AetherGraphOverloaded
        expr: |
          sum by (job, instance) (rate(aethergraph_rpc_calls_total{code="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (job, instance) (rate(aethergraph_rpc_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of calls are refused at a limit.

      - alert: AetherGraphCallsUnauthorized
        expr: |
          sum by (job, instance) (
            rate(aethergraph_rpc_calls_total{code=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m])
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A client keeps calling without the token that it needs.

      # Shorten the week if certificates are renewed later than that.
      - alert: AetherGraphCertificateExpiring
        expr: aethergraph_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate of the flag in the label has expired, or will within a week.

      - alert: AetherGraphCredentialsStale
        expr: aethergraph_credentials_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: New certificates or tokens cannot be loaded, so the old ones hold. The log says why.

      - alert: AetherGraphSlowSyncs
        expr: histogram_quantile(0.99, rate(aethergraph_log_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes wait over 250 ms for the disk.

      - alert: AetherGraphIngestBehind
        expr: aethergraph_ingest_lag_messages > 10000 and deriv(aethergraph_ingest_lag_messages[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 10,000 messages wait, and the daemon is not catching up.

      # While the brokers are away the lag is not known, so the rule above cannot tell.
      - alert: AetherGraphIngestStalled
        expr: aethergraph_ingest_stalled_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: A Kafka topic, or one of its partitions, has not been read for 5 minutes.

      # A repeat or a tombstone that is dropped loses no event.
      - alert: AetherGraphIngestDropping
        expr: rate(aethergraph_ingest_dropped_total{cause!~"repeat|tombstone"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages keep being dropped, for the cause in the label.

      - alert: AetherGraphRetentionFailing
        expr: rate(aethergraph_retention_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A rule of --retain cannot be applied, so old edges stay. The log says why.

      - alert: AetherGraphFollowerBehind
        expr: aethergraph_replication_lag_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A follower is behind its primary, or cannot reach it. The log says why.

      - alert: AetherGraphFollowerParted
        expr: aethergraph_replication_parted == 1
        labels: {severity: critical}
        annotations:
          summary: A follower has writes that its primary lacks, and serves no reads.

      - alert: AetherGraphNoMemberInSync
        expr: aethergraph_replication_in_sync_members == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Only the primary has the cluster's latest writes, so nobody can take over.
