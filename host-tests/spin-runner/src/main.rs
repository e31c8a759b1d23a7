//! A substitute for `spin up` where Spin is not installed. It runs one WASI 0.3 HTTP component with
//! Spin's SQLite, key-value and variables interfaces, and only the permissions in its manifest.

mod guest;
mod interfaces;
mod manifest;
mod reuse;
mod serve;

use clap::{Parser, Subcommand};
use std::net::SocketAddr;
use std::path::PathBuf;
use wasmtime_wasi_http::handler::ProxyHandler;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Up {
        #[arg(long)]
        from: PathBuf,
        #[arg(long)]
        listen: SocketAddr,
        /// An empty value keeps SQLite in memory.
        #[arg(long)]
        state_dir: String,
    },
}

#[tokio::main]
async fn main() -> wasmtime::Result<()> {
    let Command::Up { from, listen, state_dir } = Arguments::parse().command;
    let app =
        manifest::App::parse(&std::fs::read_to_string(&from)?, |name| std::env::var(name).ok())?;
    let app_directory = from.parent().unwrap_or(&from);
    let state_directory = (!state_dir.is_empty()).then(|| state_dir.into());
    let factory = guest::InstanceFactory::new(app, app_directory, state_directory)?;
    serve::serve_http(ProxyHandler::new(factory), listen).await
}
