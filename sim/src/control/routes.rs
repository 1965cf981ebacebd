//! Registers each route together with its entry in the OpenAPI document, so that the two cannot differ.

use axum::extract::State;
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Json, Router};
use http::Method;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::error::Failure;
use super::extract::Params;
use super::{BODY_BYTES_MAX, Error, FAULTS_MAX, RULES_MAX};
use crate::cluster::Cluster;

#[derive(Default)]
pub(super) struct Routes {
    router: Router<Cluster>,
    operations: Vec<Operation>,
}

/// Schemas are made only when the document is asked for, since every cluster's start would pay for them.
pub(super) struct Operation {
    method: Method,
    path: &'static str,
    summary: &'static str,
    parameters: fn(&mut SchemaGenerator) -> Schema,
    media_type: &'static str,
    answer: fn(&mut SchemaGenerator) -> Schema,
}

/// An async function from a request's parameters to its answer.
pub(super) trait Handler<P, A>: Fn(Cluster, P) -> Self::Answering + Clone + Send + Sync + 'static {
    type Answering: Future<Output = Result<A, Error>> + Send + 'static;
}

impl<P, A, F, H> Handler<P, A> for H
where
    H: Fn(Cluster, P) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Result<A, Error>> + Send + 'static,
{
    type Answering = F;
}

impl Routes {
    /// A request that is dropped if its caller hangs up, so it must have nothing to leave half made.
    pub(super) fn ask<P, A>(
        self,
        method: Method,
        path: &'static str,
        summary: &'static str,
        handler: impl Handler<P, A>,
    ) -> Self
    where
        P: DeserializeOwned + JsonSchema + Send + 'static,
        A: Serialize + JsonSchema + 'static,
    {
        let filter = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        let route = on(filter, move |State(cluster): State<Cluster>, Params(parameters): Params<P>| {
            let answering = handler(cluster, parameters);
            async move { answering.await.map(Json) }
        });
        self.add::<P, A>(method, path, summary, "application/json", route)
    }

    /// A `POST` that runs as a task of its own, so that a caller who hangs up does not leave it half made.
    pub(super) fn change<P, A>(self, path: &'static str, summary: &'static str, handler: impl Handler<P, A>) -> Self
    where
        P: DeserializeOwned + JsonSchema + Send + 'static,
        A: Serialize + JsonSchema + Send + 'static,
    {
        self.ask(Method::POST, path, summary, move |cluster: Cluster, parameters: P| {
            let task = cluster.host().spawn(handler(cluster.clone(), parameters));
            async { task.await.map_err(|_| Error::unavailable("the supervisor is shutting down"))? }
        })
    }

    pub(super) fn add<P: JsonSchema, A: JsonSchema>(
        mut self,
        method: Method,
        path: &'static str,
        summary: &'static str,
        media_type: &'static str,
        route: MethodRouter<Cluster>,
    ) -> Self {
        let (parameters, answer) = (P::json_schema, SchemaGenerator::subschema_for::<A>);
        self.operations.push(Operation { method, path, summary, parameters, media_type, answer });
        Self { router: self.router.route(path, route), ..self }
    }

    pub(super) fn finish(self) -> (Router<Cluster>, Vec<Operation>) {
        (self.router, self.operations)
    }
}

pub(super) fn openapi(operations: &[Operation]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let failure = json!({"application/json": {"schema": generator.subschema_for::<Failure>()}});
    let mut paths = Map::new();
    for Operation { method, path, summary, parameters, media_type, answer } in operations {
        let mut operation = json!({
            "operationId": path.trim_start_matches("/v1").trim_start_matches('/').replace(['/', '-'], "_"),
            "summary": summary,
            "responses": {
                "200": {"description": "Done", "content": {*media_type: {"schema": answer(&mut generator)}}},
                "default": {"description": "Refused, failed or timed out", "content": failure},
            },
        });
        let parameters = parameters(&mut generator).to_value();
        if method == Method::GET {
            operation["parameters"] = query(&parameters);
        } else {
            let required = parameters.get("required").is_some();
            operation["requestBody"] =
                json!({"required": required, "content": {"application/json": {"schema": parameters}}});
        }
        paths.insert((*path).to_owned(), json!({method.as_str().to_lowercase(): operation}));
    }
    let description = format!(
        "Faults, waits and views of a running cluster. A body holds at most {BODY_BYTES_MAX} bytes, and unknown fields \
         are errors. At most {FAULTS_MAX} faults can be in force, {RULES_MAX} of them rules. The token is needed only \
         when the cluster listens beyond loopback."
    );
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Tercet's control API", "version": env!("CARGO_PKG_VERSION"), "description": description},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

/// An object's fields as the parameters of a query.
fn query(object: &Value) -> Value {
    let required = |name: &str| object["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let fields = object["properties"].as_object().into_iter().flatten();
    fields
        .map(|(name, schema)| json!({"name": name, "in": "query", "required": required(name), "schema": schema}))
        .collect()
}
