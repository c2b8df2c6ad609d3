// Shared by the spec files. tests/support/browser.py describes how to add one.
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";

export { expect };
export { getFixtures } from "./fixtures";

/** Every test also fails on a dialog, or on a console error that `allowedErrors` does not match. */
export const test = base.extend<{ allowedErrors: RegExp | null }>({
  allowedErrors: [null, { option: true }],
  page: async ({ page, allowedErrors }, use) => {
    const errors: string[] = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("dialog", (dialog) => errors.push(`dialog: ${dialog.message()}`));
    await use(page);
    expect(errors.filter((error) => !allowedErrors?.test(error))).toEqual([]);
  },
});

export const getHeading = (page: Page) => page.getByRole("heading", { level: 1 });
export const clickTableLink = (page: Page, name: string) =>
  page.getByRole("table").getByRole("link", { name, exact: true }).click();
export const getColumnCells = (page: Page, columnNumber: number) =>
  page.locator(`tbody td:nth-child(${columnNumber})`);

export async function expectAccessible(page: Page) {
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const seriousViolations = violations.filter(
    ({ impact }) => impact === "serious" || impact === "critical",
  );
  expect(seriousViolations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`)).toEqual([]);
}
