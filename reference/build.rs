//! Compiles the wire definitions, without `protoc`.

#[cfg(feature = "wire")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::path::PathBuf;
    use std::{env, fs};

    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true).open_files([
        "xmtp/backend/api.proto",
        "xmtp/identity/api.proto",
        "xmtp/mls/api.proto",
        "xmtp/xmtpv4/api.proto",
        "xmtp/xmtpv4/metadata.proto",
    ])?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let mut messages = tonic_prost_build::Config::new();
    messages.bytes(["."]).btree_map(["."]).include_file("packages.rs");
    tonic_prost_build::configure()
        .generate_default_stubs(true)
        .compile_fds_with_config(compiler.file_descriptor_set(), messages)?;
    Ok(())
}

#[cfg(not(feature = "wire"))]
fn main() {}
