//! What launch resolution knows of a device.

use crate::{LaunchError, Variant};

/// The names under which expressions read the device's properties.
pub const DEVICE_PROPERTIES: [&str; 7] = [
    "device.subgroup_min_size",
    "device.subgroup_max_size",
    "device.compute_units",
    "device.max_invocations",
    "device.workgroup_memory",
    "device.max_binding_size",
    "device.may_saturate_f16",
];

/// A device's features and limits. The default is a device with WebGPU's default limits and no optional feature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceProperties {
    /// The adapter's name, for error messages.
    pub name: String,
    /// Its features, named as in [`Variant::features`].
    pub features: Vec<String>,
    /// Its cooperative matrices, described as in [`Variant::matrices`].
    pub matrices: Vec<[u32; 3]>,
    /// A lower bound on the subgroup size of every pipeline.
    pub subgroup_min_size: u32,
    /// An upper bound on the subgroup size of every pipeline.
    pub subgroup_max_size: u32,
    /// The number of multiprocessors, compute units or CPU threads. It may be an estimate, and is at least 1.
    pub compute_units: u32,
    /// The maximum number of invocations in a workgroup.
    pub max_invocations: u32,
    /// The maximum workgroup size along each axis.
    pub max_workgroup_size: [u32; 3],
    /// The maximum number of workgroups along an axis of a grid.
    pub max_workgroups_per_dimension: u32,
    /// The bytes of workgroup memory.
    pub workgroup_memory: u32,
    /// The maximum bytes in a storage binding.
    pub max_binding_size: u64,
    /// A storage binding's offset is a multiple of this many bytes.
    pub storage_offset_alignment: u32,
    /// False only where a conversion to f16 is known to overflow to infinity. WGSL also allows it to give 65504.
    pub may_saturate_f16: bool,
}

impl Default for DeviceProperties {
    fn default() -> Self {
        Self {
            name: "a device with WebGPU's default limits".to_owned(),
            features: Vec::new(),
            matrices: Vec::new(),
            subgroup_min_size: 4,
            subgroup_max_size: 128,
            compute_units: 32,
            max_invocations: 256,
            max_workgroup_size: [256, 256, 64],
            max_workgroups_per_dimension: 65535,
            workgroup_memory: 16 << 10,
            max_binding_size: 128 << 20,
            storage_offset_alignment: 256,
            may_saturate_f16: true,
        }
    }
}

impl DeviceProperties {
    /// The value of one of [`DEVICE_PROPERTIES`].
    pub fn get_property(&self, name: &str) -> Option<u64> {
        Some(match name.strip_prefix("device.")? {
            "subgroup_min_size" => self.subgroup_min_size.into(),
            "subgroup_max_size" => self.subgroup_max_size.into(),
            "compute_units" => self.compute_units.into(),
            "max_invocations" => self.max_invocations.into(),
            "workgroup_memory" => self.workgroup_memory.into(),
            "max_binding_size" => self.max_binding_size,
            "may_saturate_f16" => self.may_saturate_f16.into(),
            _ => return None,
        })
    }

    /// Checks that the device has a variant's features and cooperative matrices.
    ///
    /// # Errors
    /// If it lacks any.
    pub fn check_features(&self, variant: &Variant) -> Result<(), LaunchError> {
        let missing = variant.features.iter().filter(|feature| !self.features.contains(feature));
        let missing: Vec<_> = missing.map(|feature| format!("`{feature}`")).collect();
        if !missing.is_empty() {
            let missing = missing.join(", ");
            return Err(LaunchError::unsupported(format!("it needs features that the device lacks: {missing}")));
        }
        let Some(&[side, input_bytes, accumulator_bytes]) =
            variant.matrices.iter().find(|matrix| !self.matrices.contains(matrix))
        else {
            return Ok(());
        };
        let [input_bits, accumulator_bits] = [input_bytes, accumulator_bytes].map(|bytes| u64::from(bytes) * 8);
        Err(LaunchError::unsupported(format!(
            "the device has no {side}x{side} matrices of f{input_bits} with f{accumulator_bits} accumulators"
        )))
    }

    /// Checks a grid's workgroup counts. An empty grid becomes `[0, 0, 0]`.
    ///
    /// # Errors
    /// If a count exceeds the device's limit.
    pub fn check_grid(&self, counts: [u64; 3]) -> Result<[u32; 3], LaunchError> {
        let limit = self.max_workgroups_per_dimension;
        if counts.contains(&0) {
            Ok([0; 3])
        } else if counts.iter().all(|&count| count <= limit.into()) {
            Ok(counts.map(|count| count as u32))
        } else {
            Err(LaunchError::unsupported(format!(
                "the grid has {counts:?} workgroups, and the device allows {limit} along an axis; spread it over more axes"
            )))
        }
    }

    /// Checks a workgroup's size and its bytes of memory. Errors use wgpu's names for the limits.
    pub(crate) fn check_workgroup(&self, [x, y, z]: [u64; 3], memory: u64) -> Result<(), LaunchError> {
        let limits = [
            ("max_compute_workgroup_storage_size", memory, self.workgroup_memory),
            ("max_compute_invocations_per_workgroup", x.saturating_mul(y).saturating_mul(z), self.max_invocations),
            ("max_compute_workgroup_size_x", x, self.max_workgroup_size[0]),
            ("max_compute_workgroup_size_y", y, self.max_workgroup_size[1]),
            ("max_compute_workgroup_size_z", z, self.max_workgroup_size[2]),
        ];
        match limits.iter().find(|&&(_, required, limit)| required > limit.into()) {
            Some((name, required, limit)) => {
                Err(LaunchError::unsupported(format!("it needs a `{name}` of {required}, and the device's is {limit}")))
            }
            None => Ok(()),
        }
    }
}
