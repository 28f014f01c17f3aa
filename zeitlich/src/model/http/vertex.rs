//! Where Vertex AI serves a maker's models.

use super::token::TokenSource;
use super::{Service, Settings, segment};

pub(crate) const NAME: &str = "vertex";

/// A project of Google Cloud, and the location that is to serve it.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) project: String,
    pub(crate) location: String,
}

impl Place {
    /// Settings that lack only their path.
    pub(crate) fn settings(
        &self,
        service: &'static Service,
        model: String,
        token: TokenSource,
    ) -> Settings {
        let host = match segment(&self.location).as_str() {
            "global" => "aiplatform".to_owned(),
            several @ ("us" | "eu") => format!("aiplatform.{several}.rep"),
            region => format!("{region}-aiplatform"),
        };
        let base_url = format!("https://{host}.googleapis.com");
        Settings { base_url, token: Some(token), ..Settings::new(service, model, "") }
    }

    /// What stands between the API's version and the method.
    pub(crate) fn path(&self, publisher: &str, model: &str) -> String {
        let (project, location) = (segment(&self.project), segment(&self.location));
        // A version of Claude follows an `@`.
        let model = segment(model).replace("%40", "@");
        format!("/projects/{project}/locations/{location}/publishers/{publisher}/models/{model}")
    }

    /// From the first of each list of variables that is set. The location is `global` otherwise.
    #[cfg(feature = "vertex")]
    pub(crate) fn from_env(
        projects: &[&str],
        locations: &[&str],
    ) -> Result<Self, crate::model::ModelError> {
        let first = |names: &[&str]| names.iter().find_map(|it| super::variable(it).transpose());
        let project = first(projects).transpose()?.ok_or_else(|| {
            super::misconfigured(format!("{NAME} has no project; set GOOGLE_CLOUD_PROJECT"))
        })?;
        let location = first(locations).transpose()?.unwrap_or_else(|| "global".to_owned());
        Ok(Self { project, location })
    }
}

#[cfg(test)]
#[cfg(feature = "anthropic")]
mod tests {
    use crate::model::{Anthropic, TokenSource};

    #[test]
    fn the_host_follows_the_location_and_stays_googles() {
        let host = |location| {
            let token = TokenSource::new(|| async { Err::<String, _>("none") });
            let url = Anthropic::vertex("m", "p", location, token).client.settings().url().ok()?;
            url.host_str().map(str::to_owned)
        };
        assert_eq!(host("global").unwrap(), "aiplatform.googleapis.com");
        assert_eq!(host("eu").unwrap(), "aiplatform.eu.rep.googleapis.com");
        assert_eq!(host("us-east5").unwrap(), "us-east5-aiplatform.googleapis.com");
        assert_eq!(host("example.com/"), None);
    }
}
