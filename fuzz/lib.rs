//! The checks live in the workspace, where every test run builds them.

#[path = "../cli/tests/parsers/families/mod.rs"]
pub mod families;

#[macro_export]
macro_rules! target {
    ($family:ident) => {
        // libFuzzer's own hook would abort before a failed check has shown its input.
        libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |recipe: &[u8]| {
            $crate::families::$family::FAMILY.run(recipe);
        });
    };
}
