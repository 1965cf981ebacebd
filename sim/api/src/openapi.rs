//! The OpenAPI document.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use tercet_faults::{FAULTS_MAX, RULES_MAX};

use crate::error::Failure;
use crate::extract::BODY_BYTES_MAX;
use crate::operation::{Description, Kind, Route};
use crate::records::PRODUCE_BYTES_MAX;

pub(crate) fn document(operations: &[Description]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let failure = json!({"application/json": {"schema": generator.subschema_for::<Failure>()}});
    let mut paths = Map::new();
    for Description { route: Route { kind, path, summary }, request, media_type, reply } in operations {
        let mut operation = json!({
            "operationId": path.trim_start_matches("/v1").trim_start_matches('/').replace(['/', '-'], "_"),
            "summary": summary,
            "responses": {
                "200": {"description": "Done", "content": {*media_type: {"schema": reply(&mut generator)}}},
                "default": {"description": "Refused, failed or timed out", "content": failure},
            },
        });
        let parameters = request(&mut generator).to_value();
        if *kind == Kind::Get {
            operation["parameters"] = query(&parameters);
        } else {
            let required = parameters.get("required").is_some();
            operation["requestBody"] =
                json!({"required": required, "content": {"application/json": {"schema": parameters}}});
        }
        let method = if *kind == Kind::Get { "get" } else { "post" };
        paths.insert((*path).to_owned(), json!({method: operation}));
    }
    let description = format!(
        "Faults, waits and views of a running cluster. A body holds at most {BODY_BYTES_MAX} bytes, or for produce \
         {PRODUCE_BYTES_MAX}, and unknown fields are errors. At most {FAULTS_MAX} faults can be in force, {RULES_MAX} \
         of them rules. The token is needed only when the cluster is secured or listens beyond loopback."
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
