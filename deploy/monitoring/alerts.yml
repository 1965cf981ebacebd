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

  - name: consumers
    rules:
      # kafka_exporter's names, since no broker has a metric for lag.
      - alert: ConsumerLagHigh
        expr: sum by (consumergroup, topic) (kafka_consumergroup_lag) > 1000
        for: 3s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.consumergroup }} is {{ $value }} records behind in {{ $labels.topic }}"

      - alert: ConsumerStuck
        expr: >
          min_over_time(kafka_consumergroup_lag[10s]) > 0
          and kafka_consumergroup_current_offset == kafka_consumergroup_current_offset offset 10s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.consumergroup }} has records to read in {{ $labels.topic }}-{{ $labels.partition }}, and commits none"

  - name: transactions
    rules:
      # A busy partition always has an open transaction, but its last stable offset moves.
      - alert: LastStableOffsetStuck
        expr: >
          min_over_time(kafka_cluster_partition_laststableoffsetlag[10s]) > 0
          and resets(kafka_cluster_partition_laststableoffsetlag[10s]) == 0
          and kafka_cluster_partition_laststableoffsetlag offset 10s > 0
        labels: { severity: warning }
        annotations:
          summary: "An open transaction keeps read_committed consumers from {{ $value }} records of {{ $labels.topic }}-{{ $labels.partition }}"

      - alert: HangingTransactions
        expr: kafka_server_replicamanager_partitionswithlatetransactionscount > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} leads {{ $value }} partitions with a transaction that has outlasted every timeout"

      - alert: TransactionMarkersWaiting
        expr: kafka_coordinator_transaction_transactionmarkerchannelmanager_unknowndestinationqueuesize > 0
        for: 3s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} cannot end transactions, because {{ $value }} markers have no leader to go to"
