//! From a request to its handler, past the checks that all routes share.

use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode, header};

use super::assets::{self, Asset};
use super::authorization::Authorization;
use super::caller::Caller;
use super::client::Client;
use super::problem::Problem;
use super::response::{self, JSON, Response};
use super::text::Query;
use super::{command, openapi, pages, publish, subscribe};
use crate::types::connect_request::Credentials;
use crate::types::registry::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route<'a> {
    Health,
    Console,
    Asset(&'static Asset),
    Metrics,
    OpenApi,
    Subscribe,
    Publish { topic: &'a str },
    Command { name: &'a str },
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        match path {
            "/healthz" => Some(Self::Health),
            "/console" => Some(Self::Console),
            "/metrics" => Some(Self::Metrics),
            "/openapi.json" | "/v1/openapi.json" => Some(Self::OpenApi),
            "/v1/events" => Some(Self::Subscribe),
            _ => (path.strip_prefix("/v1/events/").map(|topic| Self::Publish { topic }))
                .or_else(|| path.strip_prefix("/v1/commands/").map(|name| Self::Command { name })),
        }
    }

    /// As `Allow` has them.
    fn methods(self) -> &'static str {
        match self {
            Self::Health | Self::Console | Self::Asset(_) | Self::Metrics | Self::OpenApi => {
                "GET, HEAD, OPTIONS"
            }
            Self::Subscribe => "GET, OPTIONS",
            Self::Publish { .. } | Self::Command { .. } => "POST, OPTIONS",
        }
    }

    fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Subscribe => subscribe::PARAMETERS,
            Self::Publish { .. } => publish::PARAMETERS,
            _ => &[],
        }
    }
}

pub(super) fn is_publish(request: &Request<Incoming>) -> bool {
    matches!(Route::of(request.uri().path()), Some(Route::Publish { .. }))
}

pub(super) async fn respond(client: &Client, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let (path, has_body) = (head.uri.path(), !body.is_end_stream());
    let route = Route::of(path).or_else(|| client.site.assets.find(path).map(Route::Asset));
    let served = serve(client, route, &head, body).await;
    client.may_be_sending.set(has_body && served.is_err());
    let mut response = served.unwrap_or_else(|problem| {
        log_refusal(client, route, &head, &problem);
        problem.into_response()
    });
    if let Some(route) = route.filter(|_| response.status() == StatusCode::METHOD_NOT_ALLOWED) {
        response::add(&mut response, header::ALLOW, route.methods());
    }
    pages::share(&client.site.origins, head.headers.get(header::ORIGIN), &mut response);
    response
}

async fn serve(
    client: &Client,
    route: Option<Route<'_>>,
    head: &Parts,
    body: Incoming,
) -> Result<Response, Problem> {
    let route = check_route(client, route, &head.method)?;
    if head.method == Method::OPTIONS {
        pages::check_origin(&client.site.origins, &head.headers, &Credentials::None)?;
        return Ok(pages::preflight(&head.headers, route.methods()));
    }
    // Before the query is read, since probes add parameters to get past caches.
    if let Some(response) = for_anybody(route) {
        return Ok(response);
    }
    let query = Query::parse(head.uri.query(), route.parameters())?;
    let caller = admit(client, route, head, &query).await?;
    match route {
        Route::Metrics => command::metrics(&caller).await,
        Route::OpenApi => Ok(response::whole(StatusCode::OK, JSON, openapi::document(client))),
        Route::Subscribe => subscribe::serve(client, caller, &query, &head.headers).await,
        Route::Publish { topic } => {
            publish::serve(client, &caller, topic, &query, &head.headers, body).await
        }
        Route::Command { name } => command::serve(client, &caller, name, body).await,
        Route::Health | Route::Console | Route::Asset(_) => Ok(response::no_content()),
    }
}

/// The response of a route that needs no credentials.
fn for_anybody(route: Route<'_>) -> Option<Response> {
    match route {
        Route::Health => Some(response::whole(StatusCode::OK, JSON, r#"{"status":"ok"}"#.into())),
        Route::Console => Some(assets::redirect()),
        Route::Asset(asset) => Some(asset.response()),
        _ => None,
    }
}

/// The route, if the broker has it, and takes requests now.
fn check_route<'a>(
    client: &Client,
    route: Option<Route<'a>>,
    method: &Method,
) -> Result<Route<'a>, Problem> {
    client.site.check_serving()?;
    if client.is_surplus {
        let (limit, rule) = client.site.max_connections();
        let detail = format!("too many connections: {rule} {limit}");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    }
    let not_found = |detail| Err(Problem::new(StatusCode::NOT_FOUND, detail));
    match route {
        None => not_found("there is no such route: `/v1/openapi.json` lists them"),
        Some(Route::Metrics) if !client.registry.provides(Kind::Command, command::METRICS) => {
            not_found("this broker has no metrics: add the feature `metrics` to its product file")
        }
        Some(Route::Console) if client.site.assets.0.is_empty() => {
            not_found("this broker has no console: add the feature `console` to its product file")
        }
        Some(route) if route.methods().split(", ").any(|known| known == method) => Ok(route),
        Some(route) => {
            let detail = format!("this route takes {}", route.methods());
            Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail))
        }
    }
}

/// Judges where a request is from and who has made it, before any of its body is read.
async fn admit(
    client: &Client,
    route: Route<'_>,
    Parts { headers, .. }: &Parts,
    query: &Query,
) -> Result<Caller, Problem> {
    let origins = &client.site.origins;
    let authorization = Authorization::of(client, headers, query.get("token"))?;
    if !matches!(route, Route::Metrics | Route::OpenApi) {
        pages::check_origin(origins, headers, &authorization.credentials)?;
    }
    if route == Route::Subscribe {
        pages::check_browser_get(origins, headers)?;
    }
    // A page can make up a password, so one counts only if something has verified it.
    let is_verified = matches!(authorization.credentials, Credentials::Certificate)
        || client.site.has_authenticator.get();
    let caller = authorization.connect(client).await?;
    let is_known = is_verified && caller.link().identity.user().is_some();
    if !is_known {
        pages::check_host(origins, headers, client.address.ip())?;
    }
    Ok(caller)
}

fn log_refusal(client: &Client, route: Option<Route<'_>>, head: &Parts, problem: &Problem) {
    let Problem { status, detail, .. } = problem;
    let level = if route.is_none() { log::Level::Debug } else { log::Level::Warn };
    // Such a detail may quote the query, where a token could stand under a wrong name.
    let is_private = *status == StatusCode::BAD_REQUEST && head.uri.query().is_some();
    let detail = if is_private { "the response says why" } else { detail };
    // A parameter that is joined on with `&` where there is no `?` ends up in the path.
    let path = head.uri.path().split("token=").next().unwrap_or_default();
    let (method, address) = (head.method.as_str(), client.address);
    log::log!(level, "http: refused {method:.20} {path:.200} from {address}: {status}: {detail}");
}
