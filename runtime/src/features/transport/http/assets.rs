//! The files of a page that the broker serves of itself.

/// What a feature leaves among the services, for [`Driver`](super::Driver) to serve.
#[derive(Clone, Copy, Default)]
pub struct Assets(pub &'static [Asset]);

/// A file that is the same for everybody, and so needs no credentials.
#[derive(PartialEq, Eq)]
pub struct Asset {
    /// Its route.
    pub path: &'static str,
    /// Its content.
    pub text: &'static str,
}

impl Assets {
    pub(super) fn find(self, path: &str) -> Option<&'static Asset> {
        self.0.iter().find(|asset| asset.path == path)
    }
}
