//! atmi beside other users of CUDA: host functions, and memory that crosses over.
//!
//! Each check runs on `stand_in.c`, and with `--ignored` on an NVIDIA GPU.

/// Makes both tests of each check.
macro_rules! on_both_drivers {
    ($($check:ident),+ $(,)?) => {$(
        mod $check {
            #[test]
            fn stand_in() {
                crate::driver::on_stand_in(module_path!(), super::$check);
            }

            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn cuda() {
                crate::driver::run(super::$check);
            }
        }
    )+};
}

mod calls;
mod choice;
mod driver;
mod failure;
mod kernels;
mod sharing;
mod vendor;
