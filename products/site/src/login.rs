use brokersmith_runtime::extension::*;
use serde_json::json;

/// Lets in the clients whose user and password an HTTP service accepts.
#[derive(Plugin)]
#[plugin(authenticator)]
pub struct HttpLogin {
    /// Gets `{"user", "password"}` in a POST, and answers 200 to accept, or 401 or 403 to refuse.
    #[plugin(setting)]
    url: String,
}

impl Authenticator for HttpLogin {
    fn authenticate(
        &mut self,
        client: &ConnectRequest,
        _: &mut Context,
    ) -> Later<Result<Decision, Refusal>> {
        let (Some(user), Some(Ok(password))) =
            (client.user(), client.password().map(str::from_utf8))
        else {
            return Later::now(Ok(Decision::Next));
        };
        let body = json!({"user": user, "password": password}).to_string();
        let post = minreq::post(&self.url).with_header("Content-Type", "application/json");
        let post = post.with_body(body).with_follow_redirects(false).with_timeout(5);
        let account = Account::new(user);
        Later::new(async {
            // The broker's own thread must not wait.
            match tokio::task::spawn_blocking(|| post.send().map(|it| it.status_code)).await {
                Ok(Ok(200)) => Ok(Decision::Accept(account)),
                Ok(Ok(401 | 403)) => Err(Refusal::not_authorized("the user or password is wrong")),
                _ => Err(Refusal::failed("the login service has not answered")),
            }
        })
    }
}
