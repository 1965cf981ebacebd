"""Benchmarks. Where Apache Kafka can do the same, they measure it in the same run."""
