//! What drives a cluster, live or virtual.
