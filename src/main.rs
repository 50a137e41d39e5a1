fn main() -> std::process::ExitCode {
    runner_gate::run()
}
