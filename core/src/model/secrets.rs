//! People paste reports in public, so text that comes from outside loses its credentials.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// `text` without the user, password and query of any URL, and without anything named as a secret.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/\s]*@").expect("the pattern is valid"));
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?xi)
              (?P<address>://[^\s?\#@]*) [?] [^\s'"]*
            | (?P<label>(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key)[\w-]*['"]?\s*[=:]\s*['"]?|bearer\s+) [^\s'":,;]+
            | \b(?:hf_|gh[opsu]_|glpat-|sk-|xox[bp]-|AKIA)[\w-]{16,}"#,
        )
        .expect("the pattern is valid")
    });
    match USER.replace_all(text, "://") {
        Cow::Borrowed(text) => SECRET.replace_all(text, "${address}${label}"),
        Cow::Owned(text) => {
            Cow::Owned(SECRET.replace_all(&text, "${address}${label}").into_owned())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_rest_stays() {
        for (text, kept) in [
            ("GET https://me:p@ss@host/a.whl?sig=s3cret failed", "GET https://host/a.whl failed"),
            ("HF_TOKEN=s3cret /lib/libcudnn.so.8", "HF_TOKEN= /lib/libcudnn.so.8"),
            ("used hf_abcdefghijklmnopqrstuvwxyz here", "used  here"),
            (
                "/site-packages/tokenizers/x.so: undefined symbol",
                "/site-packages/tokenizers/x.so: undefined symbol",
            ),
        ] {
            assert_eq!(without_secrets(text), kept);
        }
    }
}
