//! Each check runs on an NVIDIA and an AMD GPU, and on the other targets that are listed.

/// Makes a module of tests of each check.
macro_rules! checks {
    ($others:tt: $($check:ident)*) => {$(checks!(@ $check $others);)*};
    (@ $check:ident [$($other:ident)*]) => {
        mod $check {
            use $crate::Target;
            $(
                #[test]
                fn $other() {
                    super::$check(&Target::$other()).unwrap();
                }
            )*

            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn nvidia() {
                super::$check(&Target::new(Some(atmi::BackEnd::Cuda), None)).unwrap();
            }

            #[test]
            #[ignore = "needs an AMD GPU"]
            fn amd() {
                super::$check(&Target::new(Some(atmi::BackEnd::Hsa), None)).unwrap();
            }
        }
    };
}

mod forms;
mod large;
mod matrices;
mod models;
mod panics;
mod printing;
mod splitting;
mod verifying;

use atmi::{BackEnd, Builder, Place, Runtime};
use hsa_stand_in::StandIn;

struct Target {
    place: Place,
    rt: Runtime,
    /// After the runtime, which uses it.
    devices: Devices,
}

struct Devices(Option<BackEnd>, Option<StandIn>);

impl Target {
    fn new(back_end: Option<BackEnd>, stand_in: Option<StandIn>) -> Target {
        let place = back_end.map_or(Place::Cpu, |_| Place::Gpu(0));
        let devices = Devices(back_end, stand_in);
        Target { place, rt: devices.builder().build().unwrap(), devices }
    }

    fn cpu() -> Target {
        Target::new(None, None)
    }

    fn simulated() -> Target {
        let rt = Runtime::builder().simulated_gpus(1, 1 << 20).build().unwrap();
        Target { place: Place::Gpu(0), rt, devices: Devices(None, None) }
    }

    fn stand_in() -> Target {
        Target::new(Some(BackEnd::Hsa), Some(models::stand_in()))
    }
}

impl Devices {
    fn builder(&self) -> Builder {
        let builder = Runtime::builder().workers(2).back_ends(self.0.as_slice());
        self.1.iter().fold(builder, |builder, stand_in| builder.hsa_library(stand_in.path()))
    }
}
