//! The gRPC contracts, metadata and events that nodes share.
