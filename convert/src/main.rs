//! The `otrace` command.

fn main() -> std::process::ExitCode {
    otrace::main()
}
