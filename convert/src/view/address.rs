//! The address of a Perfetto viewer.

use std::str::FromStr;

/// Where the viewer is hosted.
#[derive(Clone, Debug)]
pub struct Viewer {
    origin: String,
    /// From the slash after the host up to the fragment.
    path: String,
}

impl FromStr for Viewer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let problem = "not an address such as https://perfetto.example.org/ui/";
        let page = text.trim().split('#').next().unwrap_or_default();
        let (scheme, rest) = page.split_once("://").ok_or(problem)?;
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (scheme, host) = (scheme.to_lowercase(), host.to_lowercase());
        let usual_port = match scheme.as_str() {
            "http" => ":80",
            "https" => ":443",
            _ => return Err(problem),
        };
        if host.is_empty() || host.contains('@') || !page.bytes().all(|c| c.is_ascii_graphic()) {
            return Err(problem);
        }
        Ok(Self {
            origin: format!("{scheme}://{}", host.strip_suffix(usual_port).unwrap_or(&host)),
            path: format!("/{}", path.strip_prefix('/').unwrap_or(path)),
        })
    }
}

impl Viewer {
    /// As a browser spells it when it asks whether the viewer may read a reply.
    pub(super) fn origin(&self) -> &str {
        &self.origin
    }

    /// The link that opens the trace at `url`, which has no character that needs escaping.
    pub(super) fn link(&self, url: &str) -> String {
        format!("{}{}#!/?url={url}", self.origin, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_as_pasted() {
        let link = |text: &str| text.parse::<Viewer>().map(|viewer| viewer.link("U"));
        assert_eq!(link("https://a.example").unwrap(), "https://a.example/#!/?url=U");
        assert_eq!(
            link(" HTTPS://A.example:443/#!/viewer").unwrap(),
            "https://a.example/#!/?url=U"
        );
        assert_eq!(
            link("http://[::1]:8080/Ui/?a=1").unwrap(),
            "http://[::1]:8080/Ui/?a=1#!/?url=U"
        );
        for bad in ["", "a.example", "file:///ui", "https://", "http://a\r\nb", "http://me@a"] {
            assert!(link(bad).is_err(), "{bad}");
        }
    }
}
