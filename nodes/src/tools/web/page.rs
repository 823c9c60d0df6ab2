//! `read_page`.

use std::sync::Arc;

use url::Url;
use wf_dsl::catalogue::{Keys, ToolSignature};
use wf_dsl::{Type, Value, object, shorten};
use wf_engine::{BoxFuture, Call, Failure};

use super::backends::jina_headers;
use super::{JINA_KEYS, Key, Web, failure, hosts_form, html, listed_hosts};
use crate::http::Hosts;
use crate::settings::WebSetting;
use crate::tools::{Arguments, Tool, ToolOutput, ToolRequest, documents, signature};

const MAX_BYTES: usize = 20 << 20;
const DEFAULT_CHARACTERS: usize = 20_000;
const JINA_SECONDS: u64 = 50;

pub(super) struct ReadPage(pub(super) Arc<Web>);

struct Page {
    url: String,
    title: String,
    text: String,
}

impl Tool for ReadPage {
    fn signature(&self) -> ToolSignature {
        let parameters = [
            ("url", Type::String, "The whole URL, from `https://`."),
            ("offset", Type::Int.optional(), "How many characters to skip, to go on after a cut."),
            ("limit", Type::Int.optional(), "The most characters to give. Default: 20000."),
        ];
        ToolSignature {
            spellings: &[("link", "url")],
            options: Keys::default().optional("hosts", hosts_form()),
            ..signature("read_page", "Read a web page or an online PDF as text.", &parameters)
        }
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let (web, arguments) = (&*self.0, Arguments(&request.arguments));
            let written = arguments.required("url")?;
            let offset = arguments.count("offset")?.unwrap_or(0);
            let limit = arguments.count("limit")?.unwrap_or(DEFAULT_CHARACTERS);
            let in_settings = || web.settings.web(WebSetting::HOSTS).map(|hosts| Hosts::parse(hosts.split(',')));
            let hosts = listed_hosts(&request.options).or_else(in_settings).unwrap_or_else(|| Ok(Hosts::public()))?;
            let delegated =
                Url::parse(&written).ok().filter(|url| url.scheme().starts_with("http") && hosts.may_delegate(url));
            let page = match delegated.zip(web.key(&JINA_KEYS, call)) {
                Some((url, key)) => through_jina(web, url, &key, call).await?,
                None => fetched(web, &written, hosts, call).await?,
            };
            // Masked first, since half a secret would not be recognised later.
            Page { text: call.setting.secrets.mask_text(&page.text), ..page }.part(offset, limit)
        })
    }
}

async fn through_jina(web: &Web, mut url: Url, key: &Key, call: &Call) -> Result<Page, Failure> {
    url.set_fragment(None);
    let reader = format!("{}/{url}", web.base_url(WebSetting::JINA_READER_URL, "https://r.jina.ai"));
    let (request, mend) = (object! {"headers": jina_headers(key)}, key.mend());
    let answer = tokio::time::timeout(
        std::time::Duration::from_secs(JINA_SECONDS),
        web.http.ask(&reader, &request, &mend, call),
    );
    let answer =
        answer.await.map_err(|_| failure(format!("Jina's reader gave no answer in {JINA_SECONDS} seconds")))??;
    let field = |name| answer.field("data").field(name).as_str().map(str::to_owned);
    let text = field("content").ok_or_else(|| failure("Jina's reader answered with no `data.content`"))?;
    // The reader answers 200 for a page that answered 404, and says so only here.
    let text = field("warning").map(|warning| format!("[{warning}]\n\n")).unwrap_or_default() + &text;
    Ok(Page { url: field("url").unwrap_or_else(|| url.into()), title: field("title").unwrap_or_default(), text })
}

async fn fetched(web: &Web, url: &str, hosts: Hosts, call: &Call) -> Result<Page, Failure> {
    let answer = web.http.fetch(&url.into(), hosts, MAX_BYTES, call).await?;
    let (mut url, media_type) = (answer.url.clone(), answer.media_type());
    // These fail only for a URL with no host.
    let _ = (url.set_username(""), url.set_password(None));
    let shown = url.to_string();
    let unreadable = |why: &dyn std::fmt::Display| failure(format!("`{}` cannot be read: {why}", shorten(&shown, 200)));
    let (title, text) = if answer.bytes.starts_with(b"%PDF-") {
        let text = tokio::task::spawn_blocking(move || documents::text("page.pdf".as_ref(), &answer.bytes[..]));
        (String::new(), text.await.map_err(Failure::bug)?.map_err(|why| unreadable(&why))?)
    } else {
        match answer.text().await {
            text if text.contains('\0') => return Err(unreadable(&format!("it is `{media_type}`, not text or a PDF"))),
            text if media_type.contains("html") => {
                let converted = tokio::task::spawn_blocking(move || html::markdown(&text, &url)).await;
                converted.map_err(|why| unreadable(&why))?.map_err(|why| unreadable(&why))?
            }
            text => (String::new(), text),
        }
    };
    Ok(Page { url: shown, title, text })
}

impl Page {
    fn part(self, offset: usize, limit: usize) -> Result<ToolOutput, Failure> {
        let Page { url, title, text } = self;
        let length = text.chars().count();
        if offset > 0 && offset >= length {
            return Err(failure(format!("the page has {length} characters; give a lower `offset`")));
        }
        let content: String = text.chars().skip(offset).take(limit).collect();
        let next = Some(offset.saturating_add(limit)).filter(|next| *next < length);
        let note = match next {
            Some(next) => format!("\n[cut: the page has {length} characters; call again with `offset` {next}]"),
            None if text.trim().is_empty() => "[the page has no text; it may need JavaScript, or be a scan]".to_owned(),
            None => String::new(),
        };
        let heading = if title.is_empty() { String::new() } else { format!("Title: {title}\n") };
        Ok(ToolOutput {
            text: format!("{heading}Link: {url}\n\n{content}{note}"),
            data: object! {"title": title, "link": url, "content": content, "length": length, "next": Value::from(next)},
        })
    }
}
