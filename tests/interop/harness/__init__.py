"""Starts Tercet and Apache Kafka for tests and benchmarks, and talks to both."""
