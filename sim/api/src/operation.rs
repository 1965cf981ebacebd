//! What an operation is. The client, the router and the OpenAPI document all follow from this.

use std::time::Duration;

use futures_util::future::BoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::extract::Parameters;

/// How long the supervisor has for a question, beyond any wait that was asked for.
pub(crate) const ANSWER_LIMIT: Duration = Duration::from_secs(20);
/// Longer than the limits that the supervisor itself sets on a change.
pub(crate) const CHANGE_LIMIT: Duration = Duration::from_secs(150);

/// A request type, which names its route and its reply.
pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send;
    const ROUTE: Route;

    /// How long a client waits for the reply.
    fn time_limit(&self) -> Duration {
        if Self::ROUTE.kind == Kind::Change { CHANGE_LIMIT } else { ANSWER_LIMIT }
    }
}

/// A supervisor implements this for each operation.
pub trait Serve<O: Operation> {
    fn serve(&self, request: O) -> impl Future<Output = Result<O::Reply, Error>> + Send;
}

#[derive(Clone, Copy)]
pub struct Route {
    pub kind: Kind,
    pub path: &'static str,
    pub summary: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its parameters are in the query.
    Get,
    /// It is dropped if its caller hangs up, so it must have nothing to leave half made.
    Post,
    /// A `POST` that is finished even if its caller hangs up.
    Change,
}

/// An [`Operation`] of the supervisor `S`, without its types.
pub struct Endpoint<S> {
    pub(crate) description: Description,
    pub(crate) serve: fn(S, Parameters) -> JsonReply,
}

type JsonReply = BoxFuture<'static, Result<Vec<u8>, Error>>;

/// Schemas are made only when the OpenAPI document is asked for, since every cluster's start would pay for them.
#[derive(Clone, Copy)]
pub(crate) struct Description {
    pub route: Route,
    pub request: fn(&mut SchemaGenerator) -> Schema,
    pub media_type: &'static str,
    pub reply: fn(&mut SchemaGenerator) -> Schema,
}

impl Description {
    pub fn of<Request: JsonSchema, Reply: JsonSchema>(route: Route, media_type: &'static str) -> Self {
        Self { route, request: Request::json_schema, media_type, reply: SchemaGenerator::subschema_for::<Reply> }
    }
}

impl<S: Send + Sync + 'static> Endpoint<S> {
    pub(crate) fn of<O: Operation>() -> Self
    where
        S: Serve<O>,
    {
        Self {
            description: Description::of::<O, O::Reply>(O::ROUTE, "application/json"),
            serve: |supervisor, parameters| {
                Box::pin(async move {
                    let reply = supervisor.serve(parameters.parse()?).await?;
                    serde_json::to_vec(&reply).map_err(|error| Error::failed(format!("cannot write JSON: {error}")))
                })
            },
        }
    }
}

/// Declares operations, and a trait for whoever serves them all.
macro_rules! operations {
    (
        pub trait $served:ident;
        $($(#[doc = $summary:literal])+ $kind:ident $path:literal $request:ty => $reply:ty $(, within $limit:expr)?;)*
    ) => {
        $(impl $crate::operation::Operation for $request {
            type Reply = $reply;

            const ROUTE: $crate::operation::Route = $crate::operation::Route {
                kind: $crate::operation::Kind::$kind,
                path: $path,
                summary: concat!($($summary),+).trim_ascii(),
            };

            $(fn time_limit(&self) -> std::time::Duration {
                let limit: fn(&Self) -> std::time::Duration = $limit;
                limit(self)
            })?
        })*

        pub trait $served: $($crate::operation::Serve<$request> +)* Sized + Send + Sync + 'static {
            fn endpoints() -> Vec<$crate::operation::Endpoint<Self>> {
                vec![$($crate::operation::Endpoint::of::<$request>()),*]
            }
        }

        impl<S: $($crate::operation::Serve<$request> +)* Send + Sync + 'static> $served for S {}
    };
}
pub(crate) use operations;
