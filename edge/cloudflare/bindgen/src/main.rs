//! Generates the Worker's JavaScript bindings with the library behind the `wasm-bindgen` command,
//! which compiles much faster than that command.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [wasm_path, output_directory] = paths.as_slice() else {
        return Err("usage: worker-bindgen WASM OUTPUT-DIRECTORY".into());
    };
    Bindgen::new()
        .input_path(wasm_path)
        .out_name("index")
        // The bindings load the WASM with a source phase import, which workerd and wrangler support.
        .module(true)?
        // The `worker` crate's abort handler discards the isolate.
        .force_enable_abort_handler(true)
        .generate(output_directory)?;
    Ok(())
}
