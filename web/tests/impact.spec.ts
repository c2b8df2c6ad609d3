import type { Locator } from "@playwright/test";
import type { Impact } from "../src/pages/impact-types";
import { expect, expectAccessible, getFixtures, getHeading, test } from "./harness";

const { url, expected } = getFixtures<{ url: string; expected: Impact }>();

const compactFormat = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});
const formatHours = (hours: number | null) => (hours === null ? "–" : compactFormat.format(hours));
const formatShare = (share: number | null) => `${Math.round(share! * 100)}%`;
const getCells = (table: Locator, label: string) => table.locator(`td[data-label="${label}"]`);

test("the page shows the figures of report --impact", async ({ page }) => {
  const { mail, advice, cohorts, take_over: takeOver, kills } = expected;
  await page.goto(`${url}#/impact?since=2026-02-01`);
  await expect(getHeading(page).locator("em")).toContainText([
    formatHours(mail.freed_gib_hours),
    formatHours(takeOver.net_gib_hours),
  ]);
  await expect(page.locator(".tile .value")).toHaveText([
    `${mail.adopted} of ${mail.tested}`,
    `${formatHours(mail.freed_gib_hours)} GiB-hours`,
    /^–/,
    String(mail.kills),
    `${formatHours(takeOver.net_gib_hours)} GiB-hours`,
    String(takeOver.lowered_jobs),
    String(takeOver.raised_jobs),
    String(takeOver.kills),
  ]);
  await expect(page.locator(".cohort dd")).toHaveText(
    cohorts.flatMap((row) => [row.before_wasted_share, row.after_wasted_share].map(formatShare)),
  );

  const adviceTable = page.getByRole("region", { name: "Advice", exact: true });
  await expect(getCells(adviceTable, "Job name")).toHaveText(advice.map((row) => row.name));
  await expect(getCells(adviceTable, "Mailed")).toHaveText(advice.map(() => "10 Feb 2026"));
  await expect(getCells(adviceTable, "Freed GiB-h")).toHaveText(
    advice.map((row) => formatHours(row.freed_gib_hours)),
  );
  await expectAccessible(page);

  const killTable = page.getByRole("region", { name: "Kills caused" });
  await expect(getCells(killTable, "Job")).toHaveText(kills.map((kill) => kill.job_id));
  await killTable.getByRole("link").first().click();
  await expect(getHeading(page)).toContainText(`Job ${kills[0]!.job_id}`);
});

test("a user without advice has no figure of zero", async ({ page }) => {
  await page.goto(`${url}#/impact?days=all&user=dee`);
  await expect(getHeading(page)).toHaveText("No effect on memory is known yet");
  await expect(page.locator(".tile")).toHaveCount(0);
});
