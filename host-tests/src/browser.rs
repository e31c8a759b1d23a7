//! A simulated browser, which keeps a cookie, follows same-origin redirects and fills in forms.

use crate::client::{Client, TestRequest, TestResponse, encode_form, override_fields};
use scraper::{ElementRef, Html, Selector};
use std::cell::RefCell;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

/// One user's browser.
pub struct Browser {
    /// The client that sends the browser's requests.
    pub client: Client,
    /// The address with which the user signs in.
    pub email: String,
    /// The `name=value` of the last cookie that was set, or empty.
    pub cookie: RefCell<String>,
}

/// The HTML response at which a navigation ended.
pub struct Page<'a> {
    /// The final response, after redirects.
    pub response: TestResponse,
    /// The path of the final request.
    pub path: String,
    browser: &'a Browser,
}

impl Browser {
    /// Creates a browser that has no session.
    pub fn new(client: &Client, email: &str) -> Self {
        Self { client: client.clone(), email: email.into(), cookie: RefCell::default() }
    }

    /// Creates a browser and signs in as `email` with local sign-in.
    pub fn new_signed_in(client: &Client, email: &str) -> Self {
        let browser = Self::new(client, email);
        browser.open_page("/auth/sign-in").submit_form(&[("email", email)]).assert_status(200);
        browser
    }

    /// Signs in a new user, who then creates one organization.
    pub fn new_owner(client: &Client) -> Self {
        static NEXT_INDEX: AtomicU32 = AtomicU32::new(0);
        let browser = Self::new_signed_in(
            client,
            &format!("owner{}@example.com", NEXT_INDEX.fetch_add(1, Ordering::Relaxed)),
        );
        browser.create_organization("Acme");
        browser
    }

    /// Submits the form that creates an organization.
    pub fn create_organization(&self, name: &str) -> Page<'_> {
        self.open_page("/console/organizations/new").submit_form(&[("name", name)])
    }

    /// Returns the ids of the user's organizations, oldest first.
    pub fn list_organization_ids(&self) -> Vec<String> {
        self.open_page("/console").select(".rows code", |code| code.text().collect())
    }

    /// Navigates to `target`, which is a path or a same-origin URL.
    pub fn open_page(&self, target: &str) -> Page<'_> {
        self.navigate(self.client.get(target))
    }

    /// Sends `request` with the cookie, and follows redirects until one leads to another origin.
    pub fn navigate(&self, request: TestRequest) -> Page<'_> {
        let path = request.request.uri().path().to_owned();
        let response = self.with_cookie(request).send();
        if let Some((cookie, _)) = response.header("set-cookie").split_once(';') {
            self.cookie.replace(cookie.into());
        }
        if response.header("location").starts_with(&self.client.url("/")) {
            return self.open_page(response.header("location"));
        }
        Page { response, path, browser: self }
    }

    /// Wraps a `response` that was fetched without this browser, so that its forms can be used.
    pub fn wrap_response(&self, response: TestResponse) -> Page<'_> {
        Page { response, path: String::new(), browser: self }
    }

    /// Adds the browser's cookie to `request`.
    pub fn with_cookie(&self, request: TestRequest) -> TestRequest {
        request.header("cookie", &self.cookie.borrow())
    }
}

impl<'a> Page<'a> {
    /// Applies `extract` to each element that matches the CSS `selector`.
    pub fn select<T>(&self, selector: &str, extract: impl Fn(ElementRef) -> T) -> Vec<T> {
        Html::parse_document(&self.response.text)
            .select(&Selector::parse(selector).unwrap())
            .map(extract)
            .collect()
    }

    /// Builds the request of the first form that matches `selector`, with `overrides` applied to
    /// its fields.
    #[track_caller]
    pub fn fill_selected_form(&self, selector: &str, overrides: &[(&str, &str)]) -> TestRequest {
        let submitted_controls = Selector::parse(
            "input:not([type=radio], [type=checkbox]), input[checked], option[selected]",
        )
        .unwrap();
        let read_field = |element: ElementRef| {
            let name = element
                .attr("name")
                .or_else(|| ElementRef::wrap(element.parent()?)?.attr("name"))
                .unwrap();
            (name.to_owned(), element.attr("value").unwrap_or_default().to_owned())
        };
        let forms = self.select(selector, |form| {
            (
                form.attr("action").unwrap().to_owned(),
                form.select(&submitted_controls).map(read_field).collect(),
            )
        });
        let (action, fields) = forms.into_iter().next().unwrap_or_else(|| {
            panic!("no form matches {selector} on the page: {}", self.visible_text())
        });
        let client = &self.browser.client;
        let request = client.post(
            &action,
            "application/x-www-form-urlencoded",
            encode_form(&override_fields(fields, overrides)),
        );
        self.browser.with_cookie(request.header("origin", &client.origin))
    }

    /// Builds the request of the first POST form other than the sign-out form.
    #[track_caller]
    pub fn fill_form(&self, overrides: &[(&str, &str)]) -> TestRequest {
        self.fill_selected_form("form[method=post]:not(.account)", overrides)
    }

    /// Submits the form that [`Self::fill_form`] selects, and follows redirects.
    #[track_caller]
    pub fn submit_form(&self, overrides: &[(&str, &str)]) -> Page<'a> {
        self.browser.navigate(self.fill_form(overrides))
    }

    /// Returns the values of the page's `decision` buttons.
    pub fn list_decisions(&self) -> Vec<String> {
        self.select("button[name=decision]", |button| button.attr("value").unwrap().into())
    }

    /// Returns the text of each row in the page's tables.
    pub fn list_table_rows(&self) -> Vec<String> {
        self.select("tbody tr", |row| row.text().collect::<Vec<_>>().join(" "))
    }

    /// Returns the `href` of the first link that matches `selector`.
    pub fn find_link(&self, selector: &str) -> Option<String> {
        self.select(selector, |link| link.attr("href").unwrap().to_owned()).into_iter().next()
    }

    /// Returns the text of the `main` element.
    pub fn visible_text(&self) -> String {
        self.select("main", |main| main.text().collect::<String>()).concat()
    }

    /// Asserts that the final response has `status`.
    #[track_caller]
    pub fn assert_status(self, status: u16) -> Self {
        Self { response: self.response.assert_status(status), ..self }
    }

    /// Asserts that the visible text contains `expected`.
    #[track_caller]
    pub fn assert_text_contains(self, expected: &str) -> Self {
        assert!(
            self.visible_text().contains(expected),
            "expected '{expected}' in the page: {}",
            self.visible_text()
        );
        self
    }
}

impl Deref for Page<'_> {
    type Target = TestResponse;

    fn deref(&self) -> &TestResponse {
        &self.response
    }
}
