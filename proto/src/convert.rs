//! Between the Rust types that nodes work with, and the protobuf messages that carry them.
//!
//! A message has plain numbers, and any part of it may be missing. The Rust types have ids, offsets and enums. The
//! macros here list a type's fields once, and the compiler checks that list against both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tercet_host::Address;
use tercet_host::net::CallError;
use tercet_ids::{
    BrokerEpoch, BrokerId, ControllerId, LeaderEpoch, Offset, PartitionEpoch, ProducerEpoch, ProducerId,
    TopicPartition, Uuid,
};
use tercet_security::SharedMap;
use tercet_settings::Overrides;

use crate::pb;

/// `M` is a message, or the type of one of its fields.
pub trait Convert<M>: Sized {
    fn to_message(&self) -> M;
    fn from_message(message: M) -> Result<Self, BadMessage>;
}

/// Holds the name of the type that could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message has no valid {0}; run the same Tercet on every node")]
pub struct BadMessage(pub &'static str);

impl From<BadMessage> for CallError {
    fn from(error: BadMessage) -> Self {
        Self::Refused(error.to_string())
    }
}

/// Converts a type by two expressions. As a field of another message, it must be present.
#[macro_export]
macro_rules! convert {
    ($type:ty as $message:ty, |$value:pat_param| $to:expr, |$received:pat_param| $from:expr) => {
        const _: () = {
            use $crate::convert::{BadMessage, Convert};

            impl Convert<$message> for $type {
                fn to_message(&self) -> $message {
                    let $value = self;
                    $to
                }

                fn from_message($received: $message) -> Result<Self, BadMessage> {
                    $from
                }
            }

            impl Convert<Option<$message>> for $type {
                fn to_message(&self) -> Option<$message> {
                    Some(Convert::<$message>::to_message(self))
                }

                fn from_message(message: Option<$message>) -> Result<Self, BadMessage> {
                    Convert::<$message>::from_message(message.ok_or(BadMessage(stringify!($type)))?)
                }
            }
        };
    };
}

/// Converts a struct to a message whose fields have the same names.
#[macro_export]
macro_rules! message {
    ($type:ty as $pb:ident::$message:ident { $($field:ident),* $(,)? }) => {
        $crate::convert!(
            $type as $pb::$message,
            |_value| $pb::$message { $($field: _value.$field.to_message()),* },
            |_message| Ok(Self { $($field: Convert::from_message(_message.$field)?),* })
        );
    };
}

/// Converts an enum to a `oneof`. Each variant has nothing, a `(value)`, or `{ fields } in` a message.
#[macro_export]
macro_rules! oneof {
    ($type:ty as $oneof:ty { $($variant:ident $(($value:ident))? $({ $($field:ident),* } in $pb:ident::$payload:ident)?),* $(,)? }) => {
        const _: () = {
            type Oneof = $oneof;
            $crate::convert!(
                $type as Oneof,
                |value| match value {
                    $(Self::$variant $(($value))? $({ $($field),* })? => {
                        Oneof::$variant($crate::oneof!(@to $(($value))? $({ $($field),* } $pb::$payload)?))
                    })*
                },
                |message| Ok(match message {
                    $(Oneof::$variant(_payload) => $crate::oneof!(@from _payload $variant $(($value))? $({ $($field),* })?),)*
                })
            );
        };
    };
    (@to) => { $crate::pb::Empty {} };
    (@to ($value:ident)) => { $value.to_message() };
    (@to { $($field:ident),* } $pb:ident::$payload:ident) => { $pb::$payload { $($field: $field.to_message()),* } };
    (@from $payload:ident $variant:ident) => { Self::$variant };
    (@from $payload:ident $variant:ident ($value:ident)) => { Self::$variant(Convert::from_message($payload)?) };
    (@from $payload:ident $variant:ident { $($field:ident),* }) => {
        Self::$variant { $($field: Convert::from_message($payload.$field)?),* }
    };
}

/// Converts an enum without fields to the number of a protobuf enum whose values have the same names.
#[macro_export]
macro_rules! enumeration {
    ($type:ty as $enum:ty { $($variant:ident),* $(,)? }) => {
        impl $crate::convert::Convert<i32> for $type {
            fn to_message(&self) -> i32 {
                match self {
                    $(Self::$variant => <$enum>::$variant.into(),)*
                }
            }

            fn from_message(number: i32) -> Result<Self, $crate::convert::BadMessage> {
                let known = [$((<$enum>::$variant, Self::$variant)),*].into_iter().find(|&(it, _)| it as i32 == number);
                known.map(|(_, value)| value).ok_or($crate::convert::BadMessage(stringify!($type)))
            }
        }
    };
}

/// Converts a list or an optional value to a message that has only that field.
macro_rules! wrapper {
    ($type:ty as $pb:ident::$message:ident { $field:ident }) => {
        impl $crate::convert::Convert<$pb::$message> for $type {
            fn to_message(&self) -> $pb::$message {
                $pb::$message { $field: $crate::convert::Convert::to_message(self) }
            }

            fn from_message(message: $pb::$message) -> Result<Self, $crate::convert::BadMessage> {
                $crate::convert::Convert::from_message(message.$field)
            }
        }
    };
}
pub(crate) use wrapper;

/// Converts a `Result` to a message that has that field, or else an `error`.
macro_rules! fallible {
    ($type:ty as $pb:ident::$message:ident { $field:ident }) => {
        $crate::convert!(
            Result<$type, String> as $pb::$message,
            |result| $pb::$message {
                $field: result.as_ref().map(Convert::to_message).unwrap_or_default(),
                error: result.as_ref().err().cloned(),
            },
            |message| message.error.map_or_else(|| Convert::from_message(message.$field).map(Ok), |it| Ok(Err(it)))
        );
    };
}
pub(crate) use fallible;

macro_rules! scalar {
    ($($type:ty as $message:ty, |$value:ident| $to:expr, |$received:ident| $from:expr;)*) => {
        $(impl Convert<$message> for $type {
            fn to_message(&self) -> $message {
                let $value = self;
                $to
            }

            fn from_message($received: $message) -> Result<Self, BadMessage> {
                $from.ok_or(BadMessage(stringify!($type)))
            }
        })*
    };
}
pub(crate) use scalar;

scalar! {
    bool as bool, |it| *it, |it| Some(it);
    i32 as i32, |it| *it, |it| Some(it);
    i64 as i64, |it| *it, |it| Some(it);
    u64 as u64, |it| *it, |it| Some(it);
    f64 as f64, |it| *it, |it| Some(it);
    i16 as i32, |it| (*it).into(), |it| it.try_into().ok();
    u16 as u32, |it| (*it).into(), |it| it.try_into().ok();
    usize as u64, |it| *it as u64, |it| it.try_into().ok();
    String as String, |it| it.clone(), |it| Some(it);
    Bytes as Bytes, |it| it.clone(), |it| Some(it);
    PathBuf as String, |it| it.display().to_string(), |it| Some(it.into());
    Address as String, |it| it.to_string(), |it| it.parse().ok();
    Uuid as Bytes, |it| it.to_bytes(), |it| it[..].try_into().ok().map(Uuid);
    BrokerId as i32, |it| it.0, |it| Some(Self(it));
    ControllerId as i32, |it| it.0, |it| Some(Self(it));
    LeaderEpoch as i32, |it| it.0, |it| Some(Self(it));
    PartitionEpoch as i32, |it| it.0, |it| Some(Self(it));
    BrokerEpoch as i64, |it| it.0, |it| Some(Self(it));
    ProducerId as i64, |it| it.0, |it| Some(Self(it));
    ProducerEpoch as i32, |it| it.0.into(), |it| it.try_into().ok().map(Self);
    Offset as i64, |it| it.0, |it| Some(Self(it));
}

convert!(() as pb::Empty, |()| pb::Empty {}, |_| Ok(()));
convert!(Overrides as pb::Settings, |it| pb::Settings { values: it.clone() }, |it| Ok(it.values));
message!(TopicPartition as pb::PartitionName { topic, partition });
convert!(BTreeSet<ControllerId> as pb::Voters, |it| pb::Voters { ids: it.to_message() }, |it| Convert::from_message(it.ids));
wrapper!(Vec<String> as pb::Names { names });
wrapper!(BTreeSet<String> as pb::Names { names });

impl<M, T: Convert<M>> Convert<Option<M>> for Option<T> {
    fn to_message(&self) -> Option<M> {
        self.as_ref().map(T::to_message)
    }

    fn from_message(message: Option<M>) -> Result<Self, BadMessage> {
        message.map(T::from_message).transpose()
    }
}

impl<M, T: Convert<M>> Convert<M> for Arc<T> {
    fn to_message(&self) -> M {
        T::to_message(self)
    }

    fn from_message(message: M) -> Result<Self, BadMessage> {
        T::from_message(message).map(Arc::new)
    }
}

impl<M, T: Convert<M>> Convert<Vec<M>> for Vec<T> {
    fn to_message(&self) -> Vec<M> {
        self.iter().map(T::to_message).collect()
    }

    fn from_message(message: Vec<M>) -> Result<Self, BadMessage> {
        message.into_iter().map(T::from_message).collect()
    }
}

impl<M, T: Convert<M> + Ord> Convert<Vec<M>> for BTreeSet<T> {
    fn to_message(&self) -> Vec<M> {
        self.iter().map(T::to_message).collect()
    }

    fn from_message(message: Vec<M>) -> Result<Self, BadMessage> {
        message.into_iter().map(T::from_message).collect()
    }
}

impl<MK: Ord, MV, K: Convert<MK> + Ord, V: Convert<MV>> Convert<BTreeMap<MK, MV>> for BTreeMap<K, V> {
    fn to_message(&self) -> BTreeMap<MK, MV> {
        self.iter().map(|(key, value)| (key.to_message(), value.to_message())).collect()
    }

    fn from_message(message: BTreeMap<MK, MV>) -> Result<Self, BadMessage> {
        message.into_iter().map(|(key, value)| Ok((K::from_message(key)?, V::from_message(value)?))).collect()
    }
}

impl<M, V: Convert<M>> Convert<BTreeMap<String, M>> for SharedMap<String, V> {
    fn to_message(&self) -> BTreeMap<String, M> {
        self.iter().map(|(key, value)| (key.clone(), value.to_message())).collect()
    }

    fn from_message(message: BTreeMap<String, M>) -> Result<Self, BadMessage> {
        message.into_iter().map(|(key, value)| Ok((key, V::from_message(value)?))).collect()
    }
}
