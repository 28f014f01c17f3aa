//! Telling the errors of S3 that a person must mend from those that pass.
//!
//! `object_store` keeps a response's status to itself, so its HTTP client is wrapped to see that.

use std::error::Error;
use std::iter::successors;

use aws_credential_types::provider::error::CredentialsError;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

use crate::types::StoreError;
use crate::types::StoreErrorKind::{Configuration, Unavailable};
use crate::util::aws;
use crate::util::error_chain::causes;

/// The end of a sentence about the archive, with the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Service(HttpClient);

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type="));
        let response = self.0.execute(request).await?;
        let (status, region) = (response.status(), response.headers().get("x-amz-bucket-region"));
        let problem = match (status.as_u16(), region.and_then(|region| region.to_str().ok())) {
            (301, Some(region)) => format!("is in another region; set AWS_REGION to {region}"),
            (301, None) => "is in another region; set AWS_REGION to that of its bucket".to_owned(),
            (404, _) if is_listing => "has no bucket; create it, or check the URL".to_owned(),
            // Such as a token that has expired, or a signature for another region.
            (400, _) if is_listing => format!(
                "refuses the request ({status}{}); check the credentials and AWS_REGION",
                error_code(response).await
            ),
            (401 | 403, _) => format!(
                "refuses the credentials ({status}{}); check them, and allow them to list, get, put \
                 and delete objects",
                error_code(response).await
            ),
            _ => return Ok(response),
        };
        Err(HttpError::new(HttpErrorKind::Unknown, Refusal(problem)))
    }
}

/// Such as `, AccessDenied`. The rest of the body is left out, since it may quote a key or a token.
async fn error_code(response: HttpResponse) -> String {
    let body = response.into_body().bytes().await.unwrap_or_default();
    let body = String::from_utf8_lossy(&body);
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    code.map(|(code, _)| format!(", {}", code.escape_debug())).unwrap_or_default()
}

pub(super) fn explain(url: &str, error: &object_store::Error) -> StoreError {
    let chain = || successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    let (kind, problem) = if let Some(Refusal(problem)) = chain().find_map(|it| it.downcast_ref()) {
        (Configuration, problem.clone())
    } else if let Some(error) = chain().find_map(|it| it.downcast_ref::<CredentialsError>()) {
        let kind = if aws::is_transient(error) { Unavailable } else { Configuration };
        let fix = "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
        (
            kind,
            format!("has no credentials ({}); {fix}", causes(error).replace(char::is_control, " ")),
        )
    } else {
        let fix = "check that it is reachable, and check the bucket and the AWS_* variables";
        (Unavailable, format!("cannot be used ({error}); {fix}"))
    };
    StoreError::new(kind, format_args!("the archive `{url}` {problem}"))
}
