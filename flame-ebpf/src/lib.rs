//! The kernel programs of flamed, and the layouts that they share with user space.
