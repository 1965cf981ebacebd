//! Honest messages pass unchanged, and no others do harm.
