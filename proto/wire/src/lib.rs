//! Kafka's framing, and decoding that trusts no length.
