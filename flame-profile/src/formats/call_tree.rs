//! What the formats that indent callees under their callers share.
