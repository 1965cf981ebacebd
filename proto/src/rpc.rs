//! Typed calls over the host's network.

use std::collections::BTreeMap;
use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Buf;
pub use bytes::Bytes;
use futures_util::future::BoxFuture;
use prost::Message;
pub use tercet_host::Rope;
pub use tercet_host::net::CallError;
use tercet_host::net::Service;
use tercet_host::{Address, Host};

pub(crate) use crate::fetch::to_pieces;

/// A request type, which names its method and what comes back.
pub trait Method: Sized + Send + Sync + 'static {
    const PATH: &'static str;
    type Response: Send + 'static;

    fn encode_request(&self) -> Bytes;
    fn decode_request(message: Bytes) -> Result<Self, CallError>;
    fn encode_response(response: &Self::Response) -> Rope;
    fn decode_response(message: Rope) -> Result<Self::Response, CallError>;
}

pub async fn call<M: Method>(
    host: &Host,
    to: &Address,
    request: &M,
    limit: Duration,
) -> Result<M::Response, CallError> {
    let answer = host.timeout(limit, host.network().call(to, M::PATH, request.encode_request())).await;
    M::decode_response(answer.map_err(|_| CallError::TimedOut)??)
}

type Handler<S> = Box<dyn Fn(Arc<S>, Bytes) -> BoxFuture<'static, Result<Rope, CallError>> + Send + Sync>;

/// The methods that a node answers, each handed the node's state.
pub struct Router<S> {
    state: Arc<S>,
    handlers: BTreeMap<&'static str, Handler<S>>,
}

impl<S: Send + Sync + 'static> Router<S> {
    pub fn new(state: Arc<S>) -> Self {
        Self { state, handlers: BTreeMap::new() }
    }

    #[must_use]
    pub fn route<M: Method, F>(mut self, handler: impl Fn(Arc<S>, M) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = M::Response> + Send + 'static,
    {
        let handler: Handler<S> = Box::new(move |state, message| {
            let answer = M::decode_request(message).map(|request| handler(state, request));
            Box::pin(async move { Ok(M::encode_response(&answer?.await)) })
        });
        self.handlers.insert(M::PATH, handler);
        self
    }
}

#[async_trait]
impl<S: Send + Sync + 'static> Service for Router<S> {
    async fn answer(&self, method: &str, request: Bytes) -> Result<Rope, CallError> {
        let handler = self.handlers.get(method).ok_or_else(|| CallError::Refused(format!("no method {method}")))?;
        handler(self.state.clone(), request).await
    }
}

pub(crate) fn to_protobuf(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}

pub(crate) fn from_protobuf<M: Message + Default>(message: impl Buf) -> Result<M, CallError> {
    M::decode(message).map_err(|error| CallError::Refused(error.to_string()))
}

/// `build.rs` writes one of these for each `rpc` of the contracts.
macro_rules! protobuf_method {
    ($path:literal, $request:ty => $response:ty, $encode_response:ident) => {
        impl $crate::rpc::Method for $request {
            const PATH: &'static str = $path;
            type Response = $response;

            fn encode_request(&self) -> $crate::rpc::Bytes {
                $crate::rpc::to_protobuf(self)
            }

            fn decode_request(message: $crate::rpc::Bytes) -> Result<Self, $crate::rpc::CallError> {
                $crate::rpc::from_protobuf(message)
            }

            fn encode_response(response: &$response) -> $crate::rpc::Rope {
                $crate::rpc::$encode_response(response).into()
            }

            fn decode_response(message: $crate::rpc::Rope) -> Result<$response, $crate::rpc::CallError> {
                $crate::rpc::from_protobuf(message)
            }
        }
    };
}
pub(crate) use protobuf_method;

/// Lets a method be called with Rust types, each of which [converts](crate::convert::Convert) to its message.
#[macro_export]
macro_rules! method {
    ($request:ty => $response:ty, as $message:ty) => {
        const _: () = {
            use $crate::convert::Convert;
            use $crate::rpc::{Bytes, CallError, Method, Rope};

            impl Method for $request {
                const PATH: &'static str = <$message>::PATH;
                type Response = $response;

                fn encode_request(&self) -> Bytes {
                    Convert::<$message>::to_message(self).encode_request()
                }

                fn decode_request(message: Bytes) -> Result<Self, CallError> {
                    Ok(Convert::from_message(<$message>::decode_request(message)?)?)
                }

                fn encode_response(response: &$response) -> Rope {
                    <$message>::encode_response(&response.to_message())
                }

                fn decode_response(message: Rope) -> Result<$response, CallError> {
                    Ok(Convert::from_message(<$message>::decode_response(message)?)?)
                }
            }
        };
    };
}
