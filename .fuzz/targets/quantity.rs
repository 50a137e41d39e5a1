#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    runner_gate::fuzz::quantity(input);
});
