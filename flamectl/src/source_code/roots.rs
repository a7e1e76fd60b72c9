//! The folders that the user has given or agreed to.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Each without links.
#[derive(Clone, Default)]
pub struct Roots(Vec<PathBuf>);

impl Roots {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let mut roots = Self::default();
        folders.iter().try_for_each(|it| roots.add(it))?;
        Ok(roots)
    }

    pub fn add(&mut self, folder: &Path) -> Result<()> {
        let advice = || {
            format!(
                "cannot use {} as a --source-root; give a folder",
                folder.display()
            )
        };
        let root = folder.canonicalize().with_context(advice)?;
        ensure!(root.is_dir(), advice());
        if !self.0.contains(&root) {
            self.0.push(root);
        }
        Ok(())
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    /// The file in a root that shares the longest end with `recorded`. No link and no `..` leads out.
    pub fn find(&self, recorded: &Path) -> Option<PathBuf> {
        let recorded = normal(recorded);
        let parts = Vec::from_iter(
            recorded
                .components()
                .filter(|it| matches!(it, Component::Normal(_))),
        );
        let ends = (0..parts.len()).map(|skipped| PathBuf::from_iter(&parts[skipped..]));
        let in_roots = ends.flat_map(|end| self.0.iter().map(move |root| root.join(&end)));
        let itself = recorded.is_absolute().then(|| recorded.clone());
        (itself.into_iter().chain(in_roots))
            .filter_map(|it| it.canonicalize().ok())
            .find(|it| it.is_file() && self.0.iter().any(|root| it.starts_with(root)))
    }
}

/// Without the `..` of a path such as `build/../src/main.c`, whose first folder may be gone.
pub(super) fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            part => normal.push(part),
        }
    }
    normal
}
