//! Which web pages may use the broker. A browser names a page's origin in each such request.

/// The value of `http.origins` or `websocket.origins`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origins {
    /// `*`.
    All,
    /// These, in lower case and as browsers write them.
    Only(Vec<String>),
}

impl Origins {
    /// Reads `*`, or origins between commas or spaces. The error reads "expected …".
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim_ascii() == "*" {
            return Ok(Self::All);
        }
        let origins = text.split([',', ' ']).filter(|origin| !origin.is_empty());
        origins.map(canonical).collect::<Result<_, _>>().map(Self::Only)
    }

    /// As [`parse`](Self::parse), for its verdict alone.
    pub fn check(text: &str) -> Result<(), String> {
        Self::parse(text).map(drop)
    }

    /// Whether a page of this `Origin` is allowed.
    pub fn allow(&self, origin: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(origins) => origins.iter().any(|it| it.eq_ignore_ascii_case(origin)),
        }
    }
}

fn canonical(given: &str) -> Result<String, String> {
    let origin = given.strip_suffix('/').unwrap_or(given).to_ascii_lowercase();
    let is_fit = |part: &str, others: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    match origin.split_once("://") {
        Some((scheme, host)) if is_fit(scheme, "+-.") && is_fit(host, "-._:[]") => {
            let default_port = if scheme == "https" { ":443" } else { ":80" };
            Ok(origin.strip_suffix(default_port).unwrap_or(&origin).to_owned())
        }
        _ => Err(format!(
            "expected `*` alone, or origins such as `https://app.example:8443`, and not {given:?}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origins_are_compared_as_browsers_write_them() {
        let origins = Origins::parse("HTTPS://App.example:443/, http://localhost:3000").unwrap();
        assert!(origins.allow("https://app.example") && origins.allow("http://localhost:3000"));
        for other in ["http://app.example", "https://app.example.org", "http://localhost", "null"] {
            assert!(!origins.allow(other), "{other}");
        }
    }

    #[test]
    fn what_no_browser_would_send_is_refused() {
        for text in ["app.example", "https://app.example/page", "https://*.example", "*, a://b"] {
            assert!(Origins::parse(text).is_err(), "{text}");
        }
    }
}
