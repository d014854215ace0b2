//! `infer`: from evidence of a job to the smallest product file that does it.

mod mosquitto;
mod needs;
mod subscriptions;
mod usage;
mod write;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use brokersmith_model::{Product, Standing};

use self::mosquitto::Secrets;
use self::needs::Needs;
use self::write::Inferred;
use crate::draft::{Draft, is_setting_of};
use crate::{cargo, extensions, input, parsers, terminal};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("any").required(true).multiple(true))]
pub(crate) struct Evidence {
    /// Files of sample subscriptions, one to a line; `-` is stdin
    #[arg(value_name = "FILE", group = "any")]
    samples: Vec<PathBuf>,
    /// One sample subscription, such as '$sub/where=temp > 90/boilers/+'
    #[arg(long, short, value_name = "TEXT", group = "any")]
    subscription: Vec<String>,
    /// A mosquitto.conf to carry over
    #[arg(long, value_name = "FILE", group = "any")]
    mosquitto: Option<PathBuf>,
    /// Where to write what a product file must not hold: the passwords and keys of Mosquitto's
    /// bridges, and the users and rights of its dynamic-security.json
    #[arg(long, value_name = "FOLDER", requires = "mosquitto")]
    secrets: Option<PathBuf>,
    /// A broker that has the feature `usage`, as `http://[USER:PASSWORD@]HOST:PORT`, or a file
    /// with its reply to `usage.read`
    #[arg(long, value_name = "URL|FILE", group = "any")]
    usage: Vec<OsString>,
    /// A product file whose settings, rules, scopes and extensions are to be kept
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The name of the product [default: that of --from, or else `inferred`]
    #[arg(long)]
    name: Option<String>,
}

/// Prints the product file. It is an error if that does only a part of the job.
pub(crate) fn run(evidence: &Evidence) -> Result<()> {
    let Inferred { text, left_out } = product_file(evidence)?;
    terminal::print(&text)?;
    ensure!(left_out.is_empty(), "these are left out of the product:\n  {}", left_out.join("\n  "));
    Ok(())
}

fn product_file(evidence: &Evidence) -> Result<Inferred> {
    let (model, mut base) = match &evidence.from {
        Some(file) => {
            let source = input::piped_product_file(file)?;
            let (model, _) = extensions::load(file, &source, &cargo::shared_target_dir()?, false)?;
            (
                model,
                Draft::parse(source.text()).with_context(|| format!("in `{}`", file.display()))?,
            )
        }
        None => (parsers::model()?, Draft::parse("name = \"inferred\"\n")?),
    };
    if let Some(name) = &evidence.name {
        Product::check_name(name).map_err(|why| {
            anyhow!("`{}` cannot be a product's name: {why}", name.escape_debug())
        })?;
        base.rename(name);
    }

    let mut needs = Needs::new(&model);
    let mut secrets = Secrets::new(evidence.secrets.as_deref())?;
    if let Some(file) = &evidence.mosquitto {
        let name = base.0.get("name").and_then(|it| it.as_str()).unwrap_or("BROKER");
        mosquitto::carry_over(file, name, &mut secrets, &mut needs)?;
    }
    for file in &evidence.samples {
        subscriptions::from_lines(input::commented(file)?.text(), &mut needs)
            .with_context(|| format!("in `{}`", file.display()))?;
    }
    for sample in &evidence.subscription {
        subscriptions::from_sample(sample, &mut needs)
            .with_context(|| format!("in `{:.200}`", sample.escape_debug()))?;
    }
    let records = evidence.usage.iter().map(|place| usage::fetch(place));
    let from = evidence.from.as_ref().map(|_| &base);
    usage::from_records(&records.collect::<Result<Vec<_>>>()?, from, &mut needs);
    keep_guards(&base, !evidence.usage.is_empty(), &mut needs);
    let inferred = write::product_file(needs, base)?;
    secrets.write()?;
    Ok(inferred)
}

/// No sample shows a need for security. So what `base` has of it stays, unless a record of use says
/// that it was idle and the file does not set it up either.
fn keep_guards(base: &Draft, has_record: bool, needs: &mut Needs) {
    let (model, settings) = (needs.model, base.settings());
    for (feature, standing) in model.outlook(&base.source()) {
        let is_set = settings.iter().any(|it| is_setting_of(feature, &it.0));
        if feature.dimension == "security"
            && standing == Standing::Chosen
            && (is_set || !has_record)
        {
            needs.feature(&feature.name, "it guards the product of `--from`");
        }
    }
}
