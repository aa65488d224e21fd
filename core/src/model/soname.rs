use super::Version;

/// A shared library's name, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Soname<'a> {
    /// `cudnn`, of `libcudnn.so.8` and of a wheel's private `libcudnn-74a4c495.so.8.9.7`.
    pub stem: &'a str,
    /// The numbers after `.so`.
    pub version: Option<Version>,
    /// Whether a wheel gave it a private name, so that nothing else finds it.
    pub renamed: bool,
}

impl<'a> Soname<'a> {
    /// Reads the last component of `name`, if it is of the form `libX.so[.N]`.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (stem, suffix) = name.rsplit('/').next()?.strip_prefix("lib")?.split_once(".so")?;
        let version = match suffix {
            // TensorFlow asks for `libcupti.so.` when its build gave no version.
            "" | "." => None,
            _ => Some(suffix.strip_prefix('.')?.parse().ok()?),
        };
        let is_hash = |tail: &str| tail.len() == 8 && tail.bytes().all(|b| b.is_ascii_hexdigit());
        let original = stem.rsplit_once(['-', '.']).filter(|(_, tail)| is_hash(tail));
        Some(Self {
            stem: original.map_or(stem, |(stem, _)| stem),
            version,
            renamed: original.is_some(),
        })
    }

    /// The stem of `name`, or its last component if it is no soname.
    pub fn family(name: &'a str) -> &'a str {
        Self::parse(name).map_or(name.rsplit('/').next().unwrap_or(name), |soname| soname.stem)
    }

    /// Whether both can name the same release of one library: `.so`, `.so.9` and `.so.9.1.0` can.
    pub fn agrees_with(&self, other: &Soname) -> bool {
        let versions = self.version.as_ref().zip(other.version.as_ref());
        self.stem == other.stem && versions.is_none_or(|(ours, theirs)| ours.agrees_with(theirs))
    }
}
