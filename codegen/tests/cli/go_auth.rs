//! `infer --mosquitto` on the back ends of `mosquitto-go-auth`.

use expect_test::expect;

use crate::sandbox::Sandbox;

const SECRET: &str = "auth_opt_jwt_secret 0123456789abcdef0123456789abcdef\n";
const HTTP: &str = "auth_opt_http_host auth.example\nauth_opt_http_port 8443\n\
    auth_opt_http_with_tls true\nauth_opt_http_getuser_uri /user\nauth_opt_http_aclcheck_uri /acl\n";

/// Gives the product file.
fn infer(sandbox: &Sandbox, options: &str) -> String {
    sandbox.write("m.conf", format!("listener 1883\nauth_plugin /etc/go-auth.so\n{options}"));
    sandbox.run("infer --mosquitto m.conf --secrets s").stdout
}

fn sets(product: &str, setting: &str) -> bool {
    product.lines().any(|line| line.starts_with(setting))
}

#[test]
fn files_keep_their_meaning() {
    let sandbox = Sandbox::new();
    sandbox.write("pw", "# users\nada:PBKDF2$sha512$1$a$b\nbob:$2a$10$c\ncy:$argon2id$d\n");
    sandbox.write(
        "acl",
        "topic read news/#\ntopic deny news/x\nuser ada\ntopic subscribe a\ntopic b/#\n",
    );
    let options =
        "auth_opt_backends files\nauth_opt_files_password_path pw\nauth_opt_files_acl_path acl\n";
    let product = infer(&sandbox, options);
    assert_eq!(sandbox.read("s/go-auth.passwd"), "ada:PBKDF2$sha512$1$a$b\ncy:$argon2id$d\n");
    expect![[r"
        pattern read news/#
        pattern deny news/x
        user ada
        topic b/#
    "]]
    .assert_eq(&sandbox.read("s/go-auth.acl"));
    assert!(sets(&product, "auth.password-file") && sets(&product, "acl.file"), "{product}");
    assert!(product.contains(r#""bob" needs a new password"#) && product.contains("line 4"));
}

#[test]
fn a_service_and_a_secret_become_settings_and_give_no_rights_of_their_own() {
    let sandbox = Sandbox::new();
    let options =
        format!("auth_opt_backends http, jwt, redis\nauth_opt_jwt_mode files\n{SECRET}{HTTP}");
    let product = infer(&sandbox, &options);
    assert!(product.contains(r#""https://auth.example:8443/user""#), "{product}");
    assert!(sets(&product, "jwt.secret-file") && !product.contains("0123456789abcdef"));
    assert!(product.contains(r#"back end "redis" is not carried over"#));
    assert!(sets(&product, "acl.file") && sandbox.read("s/go-auth.acl").is_empty());
    sandbox.write("p.toml", product);
    sandbox.run("check p.toml").succeeds();
}

#[test]
fn a_back_end_that_would_let_more_in_is_left_out() {
    for (options, setting) in [
        (format!("auth_opt_backends jwt\nauth_opt_jwt_mode local\n{SECRET}"), "jwt.secret-file"),
        (
            format!("auth_opt_backends http\nauth_opt_http_response_mode text\n{HTTP}"),
            "http-auth.url",
        ),
        (format!("auth_opt_backends http\nauth_opt_http_register acl\n{HTTP}"), "http-auth.url"),
        (format!("auth_opt_backends http\nauth_opt_check_prefix true\n{HTTP}"), "http-auth.url"),
    ] {
        let product = infer(&Sandbox::new(), &options);
        assert!(!sets(&product, setting) && !sets(&product, "allow-anonymous = true"), "{product}");
    }
}
