//! Reading a request's parameters, with failures in the API's own form.

use axum::extract::{FromRequest, Query, Request};
use bytes::Bytes;
use http::{Method, Uri};
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind};
use crate::operation::Operation;
use crate::records::{PRODUCE_BYTES_MAX, Produce};

pub const BODY_BYTES_MAX: usize = 64 << 10;

/// The query of a `GET`, or the JSON body of a `POST`.
pub(crate) enum Parameters {
    Query(Uri),
    Body(Bytes),
}

/// [`Parameters`] that have been parsed.
pub struct Params<T>(pub T);

impl Parameters {
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Error> {
        let body = match self {
            Self::Query(uri) => return Ok(Query::try_from_uri(&uri).map_err(|it| Error::invalid(it.body_text()))?.0),
            Self::Body(body) => body,
        };
        let json = match body.trim_ascii() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(Error::invalid("the body must be a JSON object")),
        };
        serde_json::from_slice(json).map_err(|error| Error::invalid(format!("cannot use the body: {error}")))
    }
}

impl<S: Send + Sync> FromRequest<S> for Parameters {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        if request.method() != Method::POST {
            return Ok(Self::Query(request.uri().clone()));
        }
        // Ignoring it would turn `POST /v1/heal?id=2` into healing everything.
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Error::invalid("a POST takes no query; send its parameters as a JSON body"));
        }
        let limit = if request.uri().path() == Produce::ROUTE.path { PRODUCE_BYTES_MAX } else { BODY_BYTES_MAX };
        axum::body::to_bytes(request.into_body(), limit)
            .await
            .map(Self::Body)
            .map_err(|_| Error::new(ErrorKind::TooLarge, format!("the body was cut short, or is over {limit} bytes")))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Params<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        Parameters::from_request(request, state).await?.parse().map(Self)
    }
}
