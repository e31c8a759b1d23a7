// Checks a page's accessibility in the light and dark color schemes, at desktop and phone widths. If SCREENSHOTS names
// a directory, a screenshot of each mode is saved there.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";

const DISPLAY_MODES = [
  ["light", { width: 1100, height: 700 }],
  ["dark", { width: 360, height: 640 }],
];

/**
 * Asserts that the page has `heading`, no axe violation and no horizontal overflow. `name` labels failures and
 * screenshots.
 */
export async function assertAccessible({ page }, heading, name = heading) {
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), heading);
  await page.evaluate(axe.source);
  for (const [colorScheme, viewport] of DISPLAY_MODES) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const { violations } = await page.evaluate(() => axe.run({ preload: false }));
    const descriptions = violations.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html).join(" ")}`);
    assert.deepEqual(descriptions, [], `${name}, ${colorScheme}`);
    const overflow = await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth);
    assert.equal(overflow, 0, `${name} is ${overflow} px too wide at ${viewport.width} px`);
    if (process.env.SCREENSHOTS) {
      const file = `${name.toLowerCase().replace(/\W+/g, "-")}-${colorScheme}.png`;
      await page.screenshot({ path: join(process.env.SCREENSHOTS, file), fullPage: true, caret: "initial" });
    }
  }
}
