use std::fmt;
use std::num::ParseIntError;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($int:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $int);

        impl $name {
            /// Reads a wire value, where a negative number means "none".
            pub fn from_wire(value: $int) -> Option<Self> {
                (value >= 0).then_some(Self(value))
            }

            pub fn to_wire(value: Option<Self>) -> $int {
                value.map_or(-1, |value| value.0)
            }

            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0.saturating_add(1))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

number!(BrokerId(i32));
number!(ControllerId(i32));
number!(
    /// Rises each time a broker's process registers.
    BrokerEpoch(i64)
);
number!(
    /// Rises when a partition's leader changes, but not when its ISR does.
    LeaderEpoch(i32)
);
number!(
    /// Rises on every change to a partition.
    PartitionEpoch(i32)
);
number!(ProducerId(i64));
number!(ProducerEpoch(i16));
number!(
    /// A position in a partition's log. Arithmetic saturates, since offsets come from clients and files.
    Offset(i64)
);

impl Add<i64> for Offset {
    type Output = Offset;

    fn add(self, records: i64) -> Offset {
        Offset(self.0.saturating_add(records))
    }
}

impl Sub<i64> for Offset {
    type Output = Offset;

    fn sub(self, records: i64) -> Offset {
        Offset(self.0.saturating_sub(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Offset) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}
