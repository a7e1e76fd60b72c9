//! Samples the stacks of Linux processes with eBPF.
