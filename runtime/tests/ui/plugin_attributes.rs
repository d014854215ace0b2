use brokersmith_runtime::extension::Plugin;

/// Doc.
#[derive(Plugin)]
pub struct NoKind;

/// Doc.
#[derive(Plugin)]
#[plugin(funktion)]
pub struct UnknownKind;

/// Doc.
#[derive(Plugin)]
#[plugin(service, function)]
pub struct TwoKinds;

/// Doc.
#[derive(Plugin)]
#[plugin(service, name = "a", name = "b")]
pub struct TwoNames;

/// Doc.
#[derive(Plugin)]
#[plugin(service, requires("json"))]
pub struct NoReason;

/// Doc.
#[derive(Plugin)]
#[plugin(service)]
pub enum NotAStruct {}

/// Doc.
#[derive(Plugin)]
#[plugin(function)]
pub struct Unnamed(f64);

/// Doc.
#[derive(Plugin)]
#[plugin(service)]
pub struct NoDefault {
    #[plugin(setting = 5)]
    pub size: usize,
}

/// Doc.
#[derive(Plugin)]
#[plugin(operator)]
pub struct UnknownRole {
    #[plugin(arg)]
    pub size: usize,
}

/// Doc.
#[derive(Plugin)]
#[plugin(operator)]
pub struct TwoRoles {
    #[plugin(argument, key)]
    pub size: usize,
}

// What failed above sets off no further error here.
brokersmith_runtime::export!(NoKind, TwoRoles);

fn main() {}
