//! What Rust, Debian, the GNU tools and container images each call a kind of processor.

use object::Architecture;

/// Linux on one kind of processor.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Platform {
    /// Rust's target for it with glibc.
    pub target: &'static str,
    /// Rust's `target_arch`.
    pub arch: &'static str,
    /// What its binaries say of themselves.
    pub elf: Architecture,
    /// The `Architecture` of a Debian package.
    pub debian: &'static str,
    /// The prefix of its cross compiler, and the name of its folders of libraries.
    pub triplet: &'static str,
    /// The `architecture` of an image.
    pub oci: &'static str,
}

/// All are little-endian, and 32-bit ARM has hardware floating point.
pub(crate) const ALL: &[Platform] = &[
    Platform {
        target: "x86_64-unknown-linux-gnu",
        arch: "x86_64",
        elf: Architecture::X86_64,
        debian: "amd64",
        triplet: "x86_64-linux-gnu",
        oci: "amd64",
    },
    Platform {
        target: "aarch64-unknown-linux-gnu",
        arch: "aarch64",
        elf: Architecture::Aarch64,
        debian: "arm64",
        triplet: "aarch64-linux-gnu",
        oci: "arm64",
    },
    Platform {
        target: "armv7-unknown-linux-gnueabihf",
        arch: "arm",
        elf: Architecture::Arm,
        debian: "armhf",
        triplet: "arm-linux-gnueabihf",
        oci: "arm",
    },
    Platform {
        target: "riscv64gc-unknown-linux-gnu",
        arch: "riscv64",
        elf: Architecture::Riscv64,
        debian: "riscv64",
        triplet: "riscv64-linux-gnu",
        oci: "riscv64",
    },
];

impl Platform {
    /// The platform of `target`, unless this machine has the same kind of processor.
    pub fn foreign(target: &str) -> Option<&'static Self> {
        ALL.iter().find(|it| it.target == target && it.arch != std::env::consts::ARCH)
    }

    /// Debian's C compiler for it, which is also its linker.
    pub fn compiler(&self) -> String {
        format!("{}-gcc", self.triplet)
    }

    /// The Debian package that has that [compiler](Self::compiler).
    pub fn compiler_package(&self) -> String {
        format!("gcc-{}", self.triplet.replace('_', "-"))
    }
}
