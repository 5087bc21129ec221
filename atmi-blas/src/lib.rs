//! Dense linear algebra as [`atmi`] tasks, on CPUs and GPUs.
