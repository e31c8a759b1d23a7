// Simulates a user in headless Chromium. Controls are located by their accessible names.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { Agent } from "./agent.ts";

/** Launches the Chromium that CHROMIUM names, or the one on PATH. It can reach only 127.0.0.1. */
export function launchChromium() {
  const candidatePaths = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  const executablePath = process.env.CHROMIUM || candidatePaths.find(existsSync);
  assert.ok(executablePath, "Install chromium, or set CHROMIUM to its path.");
  return chromium.launch({
    executablePath,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

/** A browser page, and the email address with which its user signs in. */
export class BrowserUser {
  /** Console messages, script errors, dialogs and CSP reports. A correct page produces none. */
  pageErrors = [];
  #navigationUrl;

  /** Opens a page in a new browser context, which has no cookies. `options` are Playwright's context options. */
  static async create(browser, email, options = {}) {
    return new BrowserUser(await browser.newPage(options), email);
  }

  constructor(page, email) {
    this.page = page;
    this.email = email;
    page.setDefaultTimeout(15_000);
    page.on("pageerror", (error) => this.pageErrors.push(error.message));
    page.on("dialog", (dialog) => {
      this.pageErrors.push(`dialog: ${dialog.message()}`);
      dialog.dismiss();
    });
    page.on("console", (message) => {
      // Chromium logs the 4xx status of an error page as a load failure, which is expected.
      const isNavigationStatus =
        /status of 4\d\d/.test(message.text()) && message.location().url === this.#navigationUrl;
      if (!isNavigationStatus) this.pageErrors.push(message.text());
    });
    page.on("request", (request) => {
      if (request.isNavigationRequest()) this.#navigationUrl = request.url();
    });
  }

  /** Navigates to `url`, which is a string or a `URL`. */
  open(url) {
    return this.page.goto(String(url));
  }

  /** Returns the text of the page's `h1`. */
  getHeading() {
    return this.page.getByRole("heading", { level: 1 }).innerText();
  }

  /** Returns the labels of the visible decision buttons. */
  getDecisionLabels() {
    return this.page.locator("button[name=decision]:visible").allInnerTexts();
  }

  /** Clicks the button labelled exactly `name`, and waits for the next page to load. */
  async clickButton(name) {
    const button = this.page.getByRole("button", { name, exact: true });
    await Promise.all([this.page.waitForEvent("load"), button.click()]);
  }

  /** Clicks the first link whose label contains `name`, and waits for the next page to load. */
  async clickLink(name) {
    await Promise.all([this.page.waitForEvent("load"), this.page.getByRole("link", { name }).first().click()]);
  }

  /** Submits the local sign-in form with `email`. */
  async signIn() {
    await this.page.getByLabel("Email address").fill(this.email);
    await this.clickButton("Sign in");
  }

  /** Submits the form that creates an organization. */
  async createOrganization(name) {
    await this.page.getByLabel("Organization name").fill(name);
    await this.clickButton("Create organization");
  }

  /** Submits the user code `code` on the verification page. */
  async enterCode(code) {
    await this.page.getByLabel("Code", { exact: true }).fill(code);
    await this.clickButton("Continue");
  }

  /** Opens `url`, and completes sign-in, organization creation and code entry as required to reach the consent page. */
  async openConsentPage(url, code) {
    await this.open(url);
    if ((await this.getHeading()) === "Sign in") await this.signIn();
    if ((await this.getHeading()) === "Create an organization") await this.createOrganization("Acme");
    if (code) await this.enterCode(code);
    assert.equal(await this.getHeading(), "Approve this agent?");
  }

  /** Approves the authorization at `url`. `code` is its user code, if the flow has one. */
  async approve(url, code) {
    await this.openConsentPage(url, code);
    await this.clickButton("Approve");
  }

  /** Completes a device grant for `scope`, and returns the access token. */
  async grantToken(origin, scope) {
    const grant = await new Agent(origin).startDeviceGrant(scope);
    await this.approve(grant.verification_uri, grant.user_code);
    return (await grant.poll()).access_token;
  }

  /** Signs in to the console, creates the user's first organization, and returns its id. */
  async signUp(origin, name) {
    await this.open(`${origin}/console`);
    await this.signIn();
    await this.createOrganization(name);
    return (await this.page.getByRole("listitem").innerText()).match(/org_\S+/)[0];
  }
}
