use brokersmith_runtime::extension::Plugin;

#[derive(Plugin)]
#[plugin(service)]
pub struct Undocumented {
    #[plugin(setting = "1")]
    pub size: usize,
}

/// Doc.
#[derive(Plugin)]
#[plugin(service)]
pub struct Generic<T> {
    pub state: T,
}

/// Doc.
#[derive(Plugin)]
#[plugin(function, name = "geo.near", before = "json", check = Self::check, build = Self::build)]
pub struct Misplaced;

/// Doc.
#[derive(Plugin)]
#[plugin(service, requires("json", reason = ""), excludes("json", reason = "it cannot decide"))]
pub struct Undecided;

/// Doc.
#[derive(Plugin)]
#[plugin(input_filter)]
pub struct NeverCalled {
    #[plugin(key)]
    pub size: usize,
}

/// Doc.
#[derive(Plugin)]
#[plugin(policy)]
pub struct BadKeys {
    #[plugin(key = "Every Time")]
    pub every: usize,
    #[plugin(key)]
    pub size: usize,
    #[plugin(key = "size")]
    pub count: usize,
}

/// Doc.
#[derive(Plugin)]
#[plugin(command)]
pub struct TakesTheId {
    pub id: u64,
}

/// Is made anew for each request.
#[derive(Plugin)]
#[plugin(command, start = Self::start, reload = Self::reload, stop = Self::stop)]
pub struct Hooks;

/// Declares what it has anyway.
#[derive(Plugin)]
#[plugin(sink)]
pub struct Archive {
    /// What it takes.
    #[plugin(setting = "#")]
    pub topics: Vec<String>,
}

fn main() {}
