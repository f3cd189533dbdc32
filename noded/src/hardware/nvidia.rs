//! NVIDIA's GPUs, through the driver's management library, NVML.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use libloading::Library;

use super::Gpu;

type Device = *mut c_void;
const SUCCESS: c_int = 0;

/// In the order of the PCI bus. None without the library or a driver.
pub fn detect(library: &OsStr) -> Vec<Gpu> {
    // SAFETY: the library's initialisers are the driver's own, and take no input from us.
    let Ok(library) = (unsafe { Library::new(library) }) else { return Vec::new() };
    // SAFETY: the library is NVML.
    let found = unsafe { ask(&library) };
    // Threads of its own may still be running its code.
    std::mem::forget(library);
    found.unwrap_or_else(|error| {
        tracing::warn!("cannot list NVIDIA's GPUs: {error}");
        Vec::new()
    })
}

/// # Safety
///
/// The library must have the signatures that `nvml.h` gives.
unsafe fn ask(nvml: &Library) -> anyhow::Result<Vec<Gpu>> {
    macro_rules! call {
        ($name:literal $(, $argument:expr => $type:ty)*) => {
            // SAFETY: the signature is NVML's, and each pointer leads to a live value of its type.
            match unsafe { nvml.get::<unsafe extern "C" fn($($type),*) -> c_int>($name)?($($argument),*) } {
                SUCCESS => Ok(()),
                code => Err(anyhow::anyhow!("{} gave error {code}", $name)),
            }
        };
    }
    let describe = |index: c_uint| -> anyhow::Result<Gpu> {
        let (mut device, mut minor, mut name) = (ptr::null_mut(), 0, [0u8; 96]);
        call!("nvmlDeviceGetHandleByIndex_v2", index => c_uint, &raw mut device => *mut Device)?;
        call!("nvmlDeviceGetMinorNumber", device => Device, &raw mut minor => *mut c_uint)?;
        let (buffer, size) = (name.as_mut_ptr().cast(), name.len() as c_uint);
        call!("nvmlDeviceGetName", device => Device, buffer => *mut c_char, size => c_uint)?;
        let kind = model(&CStr::from_bytes_until_nul(&name)?.to_string_lossy()).into();
        Ok(Gpu { kind, files: vec![format!("/dev/nvidia{minor}").into()] })
    };
    call!("nvmlInit_v2")?;
    let mut count = 0;
    let counted = call!("nvmlDeviceGetCount_v2", &raw mut count => *mut c_uint);
    let gpus = counted.and_then(|()| (0..count).map(describe).collect());
    call!("nvmlShutdown").and(gpus)
}

/// The short name that people ask for: `NVIDIA A100-SXM4-80GB` is `a100`.
fn model(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut model = String::new();
    for word in words.filter(|word| !["nvidia", "tesla", "geforce", "quadro"].contains(word)) {
        model += word;
        if word.contains(|c: char| c.is_ascii_digit()) {
            break;
        }
    }
    if model.is_empty() { "nvidia".into() } else { model }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn models_get_short_names() {
        let names = ["NVIDIA A100-SXM4-80GB", "Tesla T4", "NVIDIA GeForce RTX 4090", "TITAN V"];
        assert_eq!(names.map(model), ["a100", "t4", "rtx4090", "titanv"]);
    }

    #[test]
    fn device_files_follow_minor_numbers_and_not_the_order() {
        let source = r#"
            #include <stdio.h>
            int nvmlInit_v2(void) { return 0; }
            int nvmlShutdown(void) { return 0; }
            int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
            static unsigned minors[] = {3, 1};
            int nvmlDeviceGetHandleByIndex_v2(unsigned i, unsigned **d) { *d = minors + i; return 0; }
            int nvmlDeviceGetMinorNumber(unsigned *d, unsigned *minor) { *minor = *d; return 0; }
            int nvmlDeviceGetName(unsigned *d, char *name, unsigned size) {
                return snprintf(name, size, "NVIDIA H%u00 80GB HBM3", *d) < 0;
            }"#;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("nvml.c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o", "nvml.so", "nvml.c"]).current_dir(&folder);
        assert!(cc.status().unwrap().success());
        let gpu = |kind: &str, file: &str| Gpu { kind: kind.into(), files: vec![file.into()] };
        assert_eq!(
            detect(folder.path().join("nvml.so").as_os_str()),
            [gpu("h300", "/dev/nvidia3"), gpu("h100", "/dev/nvidia1")]
        );
        assert_eq!(detect(folder.path().join("missing.so").as_os_str()), []);
    }
}
