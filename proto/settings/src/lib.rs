//! Kafka's setting names, types, defaults and valid values.
