//! The ids, epochs and offsets that nodes share.
