//! The examples' option `--place`.

use atmi::{Builder, Place, Runtime};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Where {
    /// Wherever the tasks would finish first
    Any,
    /// On the CPU cores
    Cpu,
    /// On the first GPU
    Gpu,
    /// On a simulated GPU, which has memory of its own and needs no hardware
    Simulated,
}

impl Where {
    pub fn builder(self) -> Builder {
        match self {
            Where::Simulated => Runtime::builder().simulated_gpus(1, 16 << 30),
            _ => Runtime::builder(),
        }
    }
}

impl From<Where> for Place {
    fn from(place: Where) -> Place {
        match place {
            Where::Any => Place::Any,
            Where::Cpu => Place::Cpu,
            Where::Gpu | Where::Simulated => Place::Gpu(0),
        }
    }
}
