//! Compiles the contracts with protox, so that building needs no protoc.

use std::error::Error;

const CONTRACTS: [&str; 8] =
    ["attach", "controller", "fault_injection", "node", "raft", "replication", "share", "transactions"];

/// Ties each request type to its method and response type. The transport itself is the host's.
struct Methods;

impl prost_build::ServiceGenerator for Methods {
    fn generate(&mut self, service: prost_build::Service, code: &mut String) {
        for method in &service.methods {
            let (request, response) = (&method.input_type, &method.output_type);
            let path = format!("/{}.{}/{}", service.package, service.proto_name, method.proto_name);
            let encode = if response == "FetchResponse" { "to_pieces" } else { "to_protobuf" };
            code.push_str(&format!("crate::rpc::protobuf_method!({path:?}, {request} => {response}, {encode});\n"));
            if service.proto_name == "Controller" {
                code.push_str(&format!("crate::failure::can_fail!({response});\n"));
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=tercet");
    let contracts = protox::compile(CONTRACTS.map(|name| format!("tercet/v1/{name}.proto")), ["."])?;
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .service_generator(Box::new(Methods))
        .compile_fds(contracts)?;
    Ok(())
}
