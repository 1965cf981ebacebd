//! One replica's directory, in Kafka's file formats.
