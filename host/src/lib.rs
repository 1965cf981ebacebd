//! Time, randomness, tasks, disk and network as a node sees them.
