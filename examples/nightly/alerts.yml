# Prometheus alert rules for the .prom report of a nightly drift. Name this file under rule_files.
groups:
  - name: jetprov
    rules:
      - alert: JetprovNotRunning
        # A night and a few hours.
        expr: time() - jetprov_run_timestamp_seconds{command="drift"} > 28 * 3600
        labels: {severity: critical}
        annotations:
          summary: The nightly drift check has not run for more than a day
      - alert: JetprovReportMissing
        expr: absent(jetprov_run_timestamp_seconds{command="drift"})
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: There is no report of a drift check
      - alert: JetprovShardMissing
        expr: jetprov_run_missing_shards > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of the shards gave no report"
      - alert: JetprovNewDrift
        expr: jetprov_board_differences{state="new"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has new drift"
      - alert: JetprovBoardNotChecked
        expr: jetprov_board_status{status=~"failed|not_attempted"} or jetprov_board_differences{state="unreadable"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} could not be checked in full"
      - alert: JetprovBoardOffline
        # Offline, unless it was seen in the last three days. One that was never seen counts too.
        expr: jetprov_board_reachable == 0 unless time() - jetprov_board_last_seen_timestamp_seconds < 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has not been seen in the last three days"
      - alert: JetprovGateFailing
        expr: jetprov_gate_passed == 0
        labels: {severity: critical}
        annotations:
          summary: "The gate {{ $labels.gate }} does not pass on {{ $labels.host }}"
      - alert: JetprovAuditError
        expr: jetprov_board_findings{severity="error"} > 0
        labels: {severity: critical}
        annotations:
          summary: "The rule {{ $labels.rule }} finds an error on {{ $labels.host }}"
