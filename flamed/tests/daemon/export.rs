//! Export over OTLP and to Pyroscope.
