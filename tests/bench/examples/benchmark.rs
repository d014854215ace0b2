//! The benchmark's command: the report goes to stdout, progress to stderr.

use std::process::ExitCode;

use brokersmith_bench::options::{self, Options};
use brokersmith_bench::scenario::Bench;
use brokersmith_bench::system::{self, Cores};
use brokersmith_bench::{Result, broker, report};

fn main() -> ExitCode {
    system::become_child_if_asked();
    if let [_, flag, address] = &Vec::from_iter(std::env::args())[..]
        && flag == broker::forwarder::FLAG
    {
        let Err(error) = address.parse().map_err(Into::into).and_then(broker::forwarder::run);
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    let options = match Options::parse(std::env::args_os().skip(1)) {
        Ok(Some(options)) => options,
        Ok(None) => {
            print!("{}", options::USAGE);
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            eprintln!("error: {error}\nSee --help for the options.");
            return ExitCode::from(2);
        }
    };
    match run(options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<()> {
    if cfg!(debug_assertions) {
        eprintln!("warning: without --release the load is slower than the brokers it measures");
    }
    let cores = Cores::choose(options.cores)?;
    // Before pinning, so that the builds have every core.
    let lineup = broker::line_up(&options)?;
    system::pin_to(cores.load)?;
    system::raise_descriptor_limit()?;

    print!("{}", report::heading(&options, &cores, &lineup));
    let bench = Bench { options, cores, brokers: lineup.brokers, libraries: lineup.libraries };
    let mut tables = Vec::new();
    for scenario in &bench.options.scenarios {
        eprintln!("Measuring {}", scenario.name);
        let table = (scenario.run)(&bench);
        print!("\n## {}\n\n{}", scenario.name, table.to_markdown());
        tables.push((scenario.name, table));
    }
    print!("{}", report::targets(&bench, &tables));
    if let (Some(file), Some((_, table))) = (&bench.options.chart, tables.last()) {
        std::fs::write(file, report::chart(table))?;
    }

    if tables.iter().any(|(_, table)| table.has_failure()) {
        return Err("some runs failed; the tables say which".into());
    }
    Ok(())
}
