#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    runner_gate::fuzz::manifest(input);
});
