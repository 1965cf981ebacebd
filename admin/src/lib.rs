//! A small Kafka client and Kafka's command-line tools.
