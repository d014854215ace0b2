//! A scope at work: its filters, mappings and policies, built from its definition.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::definition::{Definition, Interface, Phrase};
use super::plugins::BuiltIn;
use crate::plugin::Env;
use crate::plugin::derive::{DeliveryPolicy, Mapping, PublishingPolicy, ScopePlugin, ScopePlugins};
use crate::query::callers::{Callers, Listed};
use crate::query::filter::{Call, Expr, Field, Format, Mistake, Source, Step};
use crate::query::operator::{Budget, BuildContext, Extractor, Operators};
use crate::types::registry::Registry;
use crate::types::time::Time;

/// One direction through a boundary.
#[derive(Default)]
pub(super) struct Passage {
    pub filter: Option<RefCell<Extractor>>,
    pub mappings: Vec<RefCell<Box<dyn Mapping>>>,
}

/// It lasts while its definition does, so that a change elsewhere costs its policies no state.
#[derive(Default)]
pub(super) struct Scope {
    pub definition: Definition,
    pub export: Passage,
    pub import: Passage,
    pub delivery: Option<RefCell<Box<dyn DeliveryPolicy>>>,
    pub publishing: Vec<RefCell<Box<dyn PublishingPolicy>>>,
    /// Before this, a mapping's failure is only counted.
    pub next_warning: Cell<Time>,
    /// Keeps the functions that it calls from being unloaded.
    _caller: Option<Listed>,
}

/// What scopes are built with.
pub struct Factory {
    plugins: Box<dyn ScopePlugins>,
    functions: Box<dyn Operators>,
    format: Rc<dyn Format>,
    registry: Registry,
    callers: Callers,
}

impl Factory {
    /// `plugins` are those of extensions. They come first, so that no later built-in one can take
    /// their name.
    pub fn new(
        plugins: impl ScopePlugins + 'static,
        functions: impl Operators + 'static,
        format: impl Format + 'static,
        registry: &Registry,
    ) -> Self {
        Self {
            plugins: Box::new((plugins, BuiltIn)),
            functions: Box::new(functions),
            format: Rc::new(format),
            registry: *registry,
            callers: Default::default(),
        }
    }

    /// With the plug-ins, functions and formats of a product.
    pub(super) fn of(env: &Env) -> Self {
        let (plugins, functions) =
            (Rc::clone(&env.scope_plugins), Rc::clone(&env.dialects.operators));
        Self {
            format: env.dialects.format(),
            callers: env.dialects.callers.clone(),
            ..Self::new(plugins, functions, (), env.registry)
        }
    }

    /// The error names the key and the place.
    pub(super) fn build(&self, definition: Definition) -> Result<Scope, String> {
        let passage = |key: &str, Interface { filter, mappings, .. }: &Interface| {
            let mapping = |it| made(&format!("{key}-map"), it, |expr| self.mapping(expr));
            Ok::<_, String>(Passage {
                filter: filter
                    .as_ref()
                    .map(|it| made(key, it, |expr| self.filter(expr)))
                    .transpose()?,
                mappings: mappings.iter().map(mapping).collect::<Result<_, _>>()?,
            })
        };
        let delivery = |it| made("delivery", it, |expr| self.delivery_policy(expr));
        let publishing =
            |it| made("publishing", it, |expr| self.publishing_policy(expr, &definition.parents));
        Ok(Scope {
            export: passage("export", &definition.export)?,
            import: passage("import", &definition.import)?,
            delivery: definition.delivery.as_ref().map(delivery).transpose()?,
            publishing: definition.publishing.iter().map(publishing).collect::<Result<_, _>>()?,
            next_warning: Cell::default(),
            _caller: Some(self.callers.add(
                &format!("scope {:?}", definition.name).into(),
                definition.phrases().map(|it| &it.expr),
            )),
            definition,
        })
    }

    /// Builds the filter of an interface.
    pub fn filter(&self, expr: &Expr) -> Result<Extractor, Mistake> {
        let selection = self.with_build_cx(|build_cx| build_cx.compile(expr.clone()))?;
        if selection.operator.is_some() {
            return Err(Mistake::new(0, "an interface is a filter, and calls no operator"));
        }
        let filter = selection.filter.map_or(Expr::TRUE, Rc::unwrap_or_clone);
        Ok(Extractor::new(filter, &self.format))
    }

    /// Builds the mapping that `expr` calls.
    pub fn mapping(&self, expr: &Expr) -> Result<Box<dyn Mapping>, Mistake> {
        match self.scope_plugin(expr)? {
            Some(ScopePlugin::Mapping(mapping)) => Ok(mapping),
            _ => Err(expected("a mapping", "`topic`, `rename`, `drop`, `add` and `convert`")),
        }
    }

    /// Builds the delivery policy that `expr` calls.
    pub fn delivery_policy(&self, expr: &Expr) -> Result<Box<dyn DeliveryPolicy>, Mistake> {
        match self.scope_plugin(expr)? {
            Some(ScopePlugin::DeliveryPolicy(policy)) => Ok(policy),
            _ => Err(expected("a delivery policy", "`all` and `one`")),
        }
    }

    /// Builds the publishing policy that `expr` calls, in a scope with these `parents`.
    pub fn publishing_policy(
        &self,
        expr: &Expr,
        parents: &[String],
    ) -> Result<Box<dyn PublishingPolicy>, Mistake> {
        match self.scope_plugin(expr)? {
            Some(ScopePlugin::PublishingPolicy(policy)) => match policy.parent() {
                // With a slip in the name, the parent that was meant would get everything.
                Some(name) if !parents.iter().any(|parent| parent == name) => {
                    Err(Mistake::new(0, format!("{name:?} is none of this scope's parents")))
                }
                _ => Ok(policy),
            },
            _ => Err(expected("a publishing policy", "`to`, `delay` and `hold`")),
        }
    }

    fn scope_plugin(&self, expr: &Expr) -> Result<Option<ScopePlugin>, Mistake> {
        let Some(call) = call_in(expr) else { return Ok(None) };
        let name = call.name.clone();
        let mut is_known = true;
        let built = self.with_build_cx(|build_cx| {
            build_cx.read(call, |call| {
                let built = self.plugins.build(&name, call);
                is_known = built.is_some();
                built.transpose()
            })
        });
        // The arguments of a call that nobody knows are left over, which is not its mistake.
        if is_known { built } else { Ok(None) }
    }

    fn with_build_cx<T>(&self, work: impl FnOnce(BuildContext<'_>) -> T) -> T {
        let Self { functions, format, registry, .. } = self;
        work(BuildContext { operators: &**functions, format, registry, budget: &Budget::new(0) })
    }
}

/// The call that `expr` is. One without arguments needs no parentheses, and is then read as a field.
pub fn call_in(expr: &Expr) -> Option<Call> {
    match expr {
        Expr::Call(call) => Some((**call).clone()),
        Expr::Field(Field { source: Source::Any, path, .. }) => match &**path {
            [Step::Name(name)] => call_in(&Expr::call(&*name.to_ascii_lowercase(), Vec::new(), 0)),
            _ => None,
        },
        _ => None,
    }
}

fn made<T>(
    key: &str,
    Phrase { text, expr }: &Phrase,
    make: impl FnOnce(&Expr) -> Result<T, Mistake>,
) -> Result<RefCell<T>, String> {
    make(expr).map(RefCell::new).map_err(|mistake| format!("in `{key}`: {}", mistake.in_text(text)))
}

fn expected(what: &str, built_in: &str) -> Mistake {
    Mistake::new(0, format!("expected the call of {what}; built in are {built_in}"))
}
