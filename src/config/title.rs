//! `proc-title-template`. Variables stand in braces, and `{{` is a brace.

use std::path::PathBuf;

use super::Config;

impl Config {
    /// `None` if the template is malformed.
    pub fn title(&self, program: &str) -> Option<String> {
        let (mut title, mut rest) = (String::new(), self.proc_title_template.as_str());
        while let Some((text, opened)) = rest.split_once('{') {
            let (name, after) = match opened.strip_prefix('{') {
                Some(after) => ("{", after),
                None => opened.split_once('}')?,
            };
            title += text;
            title += &self.variable(name, program)?;
            rest = after;
        }
        Some((title + rest).trim_matches(' ').into())
    }

    fn variable(&self, name: &str, program: &str) -> Option<String> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        Some(match name {
            "{" => name.into(),
            "title" => program.into(),
            "listen-addr" => match [self.port, self.tls_port].into_iter().find(|&port| port != 0) {
                Some(port) => format!("{}:{port}", self.bind.first().map_or("*", |address| &address.host)),
                None => format!("unixsocket:{}", self.variable("unixsocket", program)?),
            },
            // Only a cluster node or a Sentinel has one.
            "server-mode" => String::new(),
            "config-file" => path(&self.source).unwrap_or_else(|| "-".into()),
            "port" => self.port.to_string(),
            "tls-port" => self.tls_port.to_string(),
            "unixsocket" => path(&self.unixsocket).unwrap_or_default(),
            _ => return None,
        })
    }
}
