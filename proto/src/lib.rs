//! The gRPC interface of flamed.
