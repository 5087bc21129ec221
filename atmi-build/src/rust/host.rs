//! What Cargo says of the user's package.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::cargo::{Cargo, given};
use crate::error::{Error, Result};

pub(super) struct Host {
    pub package: Value,
    /// The workspace's folder, and its packages.
    pub workspace: PathBuf,
    members: Vec<Value>,
    manifest: PathBuf,
}

impl Host {
    pub fn describe(cargo: &Cargo) -> Result<Host> {
        let manifest = cargo.root.join("Cargo.toml");
        let mut command = Command::new(given("CARGO")?);
        command.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]);
        let output = command.arg(&manifest).output();
        let output = output.map_err(|cause| Error::cannot("read", &manifest, cause))?;
        let all: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let name = given("CARGO_PKG_NAME")?;
        let members = all["packages"].as_array().cloned().unwrap_or_default();
        let package = members.iter().find(|it| it["name"].as_str() == name.to_str()).cloned();
        let Some((package, workspace)) = package.zip(all["workspace_root"].as_str()) else {
            return Err(Error::cannot("read", &manifest, String::from_utf8_lossy(&output.stderr)));
        };
        Ok(Host { package, workspace: workspace.into(), members, manifest })
    }

    pub fn lock(&self) -> PathBuf {
        self.workspace.join("Cargo.lock")
    }

    /// The files that decide its dependencies.
    pub fn manifests(&self) -> Vec<PathBuf> {
        let all = [self.manifest.clone(), self.workspace.join("Cargo.toml"), self.lock()];
        all.into_iter().filter(|path| path.exists()).collect()
    }

    pub fn dependency(&self, wanted: &str) -> Option<&Value> {
        let all = self.package["dependencies"].as_array().into_iter().flatten();
        let plain = |name: &str| name.replace('-', "_");
        let named =
            all.filter(|it| it["kind"] != "build" && plain(local_name(it)) == plain(wanted));
        named.min_by_key(|it| it["kind"] == "dev")
    }

    /// Whether that is one of atmi's own crates for GPUs, and in this very workspace.
    pub fn is_member_of_atmi(&self, manifest: &Path) -> bool {
        self.members.iter().any(|member| {
            member["manifest_path"].as_str().map(Path::new) == Some(manifest)
                && ["atmi", "atmi-kernel", "atmi-macros"].iter().any(|name| member["name"] == *name)
        })
    }
}

pub(super) fn local_name(dependency: &Value) -> &str {
    dependency["rename"].as_str().or(dependency["name"].as_str()).unwrap_or_default()
}
