// A throw-away Tercet cluster for each test, with faults as scopes. Durations are in milliseconds.

export { TercetError, type Json, type Target } from "./api";
export { Cluster, type ClusterOptions, type TopicOptions } from "./cluster";
export { Fault, type Lasting, type RuleOptions } from "./faults";
export type { Data, NewRecord, Position, StoredRecord } from "./records";
export { SharedCluster, withCluster } from "./scopes";
export type { CheckReport, Partition, Waiting } from "./waits";
