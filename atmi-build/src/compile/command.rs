//! The command line of each compiler.

use std::ffi::OsString;
use std::path::Path;

use super::headers::Headers;
use super::{Language, Source, Tool};
use crate::architecture::{Architecture, oldest_ptx};

/// The arguments that compile `source` into `output`, and list what it read in `depfile`.
pub(super) fn arguments(
    tool: Tool,
    source: &Source,
    headers: &Headers,
    architecture: &Architecture,
    output: &Path,
    depfile: &Path,
) -> Result<Vec<OsString>, String> {
    let options = source.options;
    let flags = if tool == Tool::Nvcc { &options.nvcc_flags } else { &options.clang_flags };
    let is_old = |flag: &String| matches!(flag.strip_prefix("-mcode-object-version="), Some("4"));
    if tool == Tool::Clang && flags.iter().any(is_old) {
        return Err("clang alone needs code object version 5 or later".into());
    }
    let words = words(tool, source.language, architecture);
    let mut arguments: Vec<OsString> = words.split(' ').map(OsString::from).collect();
    let mut paths: Vec<(&str, &Path)> = Vec::new();
    paths.extend(options.includes.iter().map(|folder| ("-I", &**folder)));
    let supplied = headers.arguments(tool, source.language);
    paths.extend(supplied.iter().map(|(flag, path)| (*flag, &**path)));
    // Clang's driver ignores `-MMD` for HIP device code, so its front end is asked.
    let list_sources = match tool {
        Tool::Nvcc => "-MMD -MF",
        _ => "-Xclang -MT -Xclang image -Xclang -dependency-file -Xclang",
    };
    paths.extend([(list_sources, depfile), ("-o", output)]);
    for (words, path) in paths {
        arguments.extend(words.split(' ').map(OsString::from));
        arguments.push(path_argument(tool, path)?);
    }
    // The user's flags follow the others, so that they win.
    arguments.extend(flags.iter().map(OsString::from));
    arguments.push(path_argument(tool, source.path)?);
    Ok(arguments)
}

/// The arguments with which nvcc makes a cubin of the PTX that it made of `source`.
pub(super) fn assembly(
    source: &Source,
    architecture: &Architecture,
    ptx: &Path,
    output: &Path,
) -> Result<Vec<OsString>, String> {
    let words = ["-cubin".into(), format!("-arch={architecture}"), "-O3".into()];
    let flags = words.iter().chain(&source.options.nvcc_flags).map(OsString::from);
    let [output, ptx] = [output, ptx].map(|path| path_argument(Tool::Nvcc, path));
    Ok(flags.chain(["-o".into(), output?, ptx?]).collect())
}

/// The arguments that depend on neither paths nor the user's flags.
fn words(tool: Tool, language: Language, architecture: &Architecture) -> String {
    let opencl = language == Language::OpenCl;
    let words = match (tool, architecture) {
        (Tool::Nvcc, Architecture::Ptx(_)) => format!("-x cu -ptx -arch={architecture}"),
        (Tool::Nvcc, _) => format!("-x cu -cubin -arch={architecture}"),
        (_, Architecture::Ptx(target) | Architecture::Cubin(target)) => {
            let ptx = oldest_ptx(*target);
            let language = if opencl {
                format!("{OPENCL} --target=nvptx64-nvidia-cuda -march={target}")
            } else {
                format!("-x cuda --cuda-device-only -nogpuinc --offload-arch={target}")
            };
            // An installed toolkit would raise the PTX version, so clang is kept from finding it.
            format!("{language} -S -nogpulib --cuda-path=none --cuda-feature=+ptx{ptx}")
        }
        (_, Architecture::Amd(name)) => {
            // More runtimes load version 5, but generic processors exist only in 6.
            let version = if name.contains("-generic") { 6 } else { 5 };
            let language = match tool {
                Tool::Hipcc => format!("-x hip --genco --offload-arch={name}"),
                // Clang gives each OpenCL kernel a callable twin, which cannot use local memory.
                _ if opencl => format!(
                    "{OPENCL} --target=amdgcn-amd-amdhsa -mcpu={name} -nogpulib \
                     -mllvm -amdgpu-internalize-symbols"
                ),
                _ => format!(
                    "-x hip --offload-device-only --offload-arch={name} -nogpulib -nogpuinc \
                     --no-gpu-bundle-output -fuse-cuid=none"
                ),
            };
            format!("{language} -mcode-object-version={version}")
        }
    };
    format!("{words} -O3")
}

const OPENCL: &str = "-x cl -cl-std=CL2.0 -cl-kernel-arg-info";

fn path_argument(tool: Tool, path: &Path) -> Result<OsString, String> {
    // nvcc and hipcc hand their arguments to a shell, and nvcc splits them at commas.
    let special: &[char] = match tool {
        Tool::Nvcc => &['$', '`', '"', ','],
        Tool::Hipcc => &['$', '`', '"', '\''],
        Tool::Clang => &[],
    };
    if let Some(character) = path.to_string_lossy().chars().find(|c| special.contains(c)) {
        let path = path.display();
        return Err(format!(
            "it misreads the {character:?} in `{path}`; rename that, or use `.clang_alone()`"
        ));
    }
    // With `./`, a name that starts with `-` or `@` is no option.
    Ok(Path::new(".").join(path).into())
}

/// A function that PTX calls and that neither it nor the driver defines. Nothing links PTX before
/// it is loaded, so this would fail only then.
pub(crate) fn undefined_function(image: &[u8]) -> Option<&str> {
    const IN_DRIVER: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
    let lines = str::from_utf8(image).ok()?.lines();
    let declarations = lines.filter_map(|line| line.strip_prefix(".extern .func"));
    let mut names = declarations.filter_map(|rest| {
        let rest = rest.trim_start();
        let after_result = if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest };
        after_result.split(['(', ' ', ';']).find(|word| !word.is_empty())
    });
    names.find(|name| !IN_DRIVER.contains(name))
}
