//! The metadata state machine and its Raft quorum.
