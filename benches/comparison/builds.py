"""The section about build times. It needs cargo, and this repository."""

import json
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

from .results import Cell, Table
from .runner import Runner

REPOSITORY = Path(__file__).resolve().parents[2]
MANIFEST = """[package]
name = "kernels"
edition = "2024"

[dependencies]
atmi = {{ path = {} }}
"""
KERNELS = [
    "fn k{0}(a: f32, #[each] x: &f32, #[each] y: &mut f32) {{ *y += a * x + {0}.0; }}",
    "fn k{0}(a: f32, x: &[f32], y: &mut [f32]) {{ y[0] += a * x[0] + {0}.0; }}",
]


def program(count: int) -> str:
    """Half of its kernels run for each element, and half once. It launches each."""
    kernels = (f"#[atmi::kernel(cpu)]\n{KERNELS[index % 2].format(index)}\n" for index in range(count))
    launches = (f"    k{index}::launch(&rt, 2.0, &x, &y)?;\n" for index in range(count))
    start = "let rt = atmi::Runtime::new()?;\n    let (x, y) = (rt.buffer(vec![1.0]), rt.buffer(vec![1.0]));"
    main = f"fn main() -> atmi::Result<()> {{\n    {start}\n{''.join(launches)}    rt.wait_all()\n}}\n"
    return "#![allow(unused_variables)]\n" + "".join(kernels) + main


def cpu_seconds(folder: Path, *words: str) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    # A compiler cache would hide the work.
    variables = {**os.environ, "RUSTC_WRAPPER": ""}
    subprocess.run(["cargo", "build", "--quiet", *words], cwd=folder, env=variables, check=True)
    return spent() - before


def builds(_: Runner) -> list[Table]:
    table = Table("CPU seconds")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        target = ["--target-dir", str(folder / "target")]
        hello = cpu_seconds(REPOSITORY, "--package", "atmi-examples", "--example", "hello", *target)
        table.cells.append(Cell("`hello`, with all its dependencies", "Debug", hello))
        (folder / "Cargo.toml").write_text(MANIFEST.format(json.dumps(str(REPOSITORY / "atmi"))))
        shutil.copy(REPOSITORY / "Cargo.lock", folder)
        (folder / "src").mkdir()
        for column, profile in [("Debug", "dev"), ("Release", "release")]:
            for count in (0, 20, 200):
                (folder / "src/main.rs").write_text(program(count))
                seconds = cpu_seconds(folder, "--profile", profile, *target)
                if count:
                    table.cells.append(Cell(f"A crate with {count} kernels, by itself", column, seconds))
    return [table]
