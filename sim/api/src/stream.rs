//! Events as server-sent events. Each has its number as its `id`, so a reader resumes where it was.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use http::HeaderMap;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use schemars::JsonSchema;
use serde::Deserialize;

use super::extract::Params;
use super::{Error, EventPage};
use crate::operation::Serve;
use crate::requests::EventsQuery;

pub(super) const MEDIA_TYPE: &str = "text/event-stream";
/// Something is sent this often, which is how a reader that has gone is noticed.
const QUIET_MS_MAX: u64 = 15_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StreamQuery {
    /// Only events numbered above this. The header `Last-Event-ID` outranks it.
    after: u64,
}

pub(super) async fn events<S: Serve<EventsQuery> + Clone + Send + Sync + 'static>(
    State(cluster): State<S>,
    headers: HeaderMap,
    Params(query): Params<StreamQuery>,
) -> Result<impl IntoResponse, Error> {
    let number = |id: &http::HeaderValue| id.to_str().ok()?.parse().ok();
    let after = headers.get("last-event-id").map_or(Some(query.after), number);
    let after = after.ok_or_else(|| Error::invalid("Last-Event-ID must be the number of an event"))?;
    let pages = futures_util::stream::unfold(Some(after), move |after| {
        let cluster = cluster.clone();
        async move {
            let page =
                cluster.serve(EventsQuery { after: after?, wait_ms: QUIET_MS_MAX, ..Default::default() }).await.ok()?;
            let next = (!page.closing || page.last < page.newest).then_some(page.last);
            Some((Ok::<_, Infallible>(frames(&page)), next))
        }
    });
    Ok(([(CONTENT_TYPE, MEDIA_TYPE), (CACHE_CONTROL, "no-cache")], Body::from_stream(pages)))
}

fn frames(page: &EventPage) -> String {
    let mut text = String::new();
    if page.missed > 0 {
        text += &format!("event: missed\ndata: {{\"missed\":{}}}\n\n", page.missed);
    }
    for event in &page.events {
        text += &format!("id: {}\ndata: {}\n\n", event.number, serde_json::to_string(event).unwrap_or_default());
    }
    if text.is_empty() { ":\n\n".to_owned() } else { text }
}
