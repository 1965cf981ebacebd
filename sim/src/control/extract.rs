//! Reading a request's parameters, with failures in the API's own form.

use axum::extract::{FromRequest, Query, Request};
use http::Method;
use serde::de::DeserializeOwned;

use super::{Error, ErrorKind};

pub const BODY_BYTES_MAX: usize = 64 << 10;

/// The query of a `GET`, or the JSON body of a `POST`.
pub(crate) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Params<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        if request.method() != Method::POST {
            let query = Query::try_from_uri(request.uri()).map_err(|error| Error::invalid(error.body_text()))?;
            return Ok(Self(query.0));
        }
        // Ignoring it would turn `POST /v1/heal?id=2` into healing everything.
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Error::invalid("a POST takes no query; send its parameters as a JSON body"));
        }
        let body = axum::body::to_bytes(request.into_body(), BODY_BYTES_MAX).await.map_err(|_| {
            Error::new(ErrorKind::TooLarge, format!("the body was cut short, or is over {BODY_BYTES_MAX} bytes"))
        })?;
        let json = match body.trim_ascii() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(Error::invalid("the body must be a JSON object")),
        };
        serde_json::from_slice(json).map(Self).map_err(|error| Error::invalid(format!("cannot use the body: {error}")))
    }
}
