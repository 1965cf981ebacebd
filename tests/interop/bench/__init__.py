"""Benchmarks. Each measures Tercet and Apache Kafka in the same run."""
