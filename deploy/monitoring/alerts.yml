# The names are those of Kafka's JMX exporter. For a production cluster, wait minutes and not seconds.
groups:
  - name: partitions
    rules:
      - alert: UnderReplicatedPartitions
        expr: kafka_server_replicamanager_underreplicatedpartitions > 0
        for: 3s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} leads {{ $value }} partitions that have a replica outside the ISR"

      - alert: UnderMinIsrPartitions
        expr: kafka_server_replicamanager_underminisrpartitioncount > 0
        for: 3s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} leads {{ $value }} partitions that refuse acks=all writes"

      - alert: OfflinePartitions
        expr: kafka_controller_kafkacontroller_offlinepartitionscount > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have no leader"
