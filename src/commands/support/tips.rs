//! Hints that tell cluster clients and proxies where to send a command and how to join the replies.

pub const ALL_NODES: &str = "request_policy:all_nodes";
pub const ALL_SHARDS: &str = "request_policy:all_shards";
pub const MULTI_SHARD: &str = "request_policy:multi_shard";
pub const SPECIAL_REQUEST: &str = "request_policy:special";
pub const ALL_SUCCEEDED: &str = "response_policy:all_succeeded";
pub const LEAST: &str = "response_policy:agg_min";
pub const SUM: &str = "response_policy:agg_sum";
pub const SPECIAL_RESPONSE: &str = "response_policy:special";
pub const VARYING_OUTPUT: &str = "nondeterministic_output";
pub const VARYING_ORDER: &str = "nondeterministic_output_order";
